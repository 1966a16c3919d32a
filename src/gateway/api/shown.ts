import { boundedJson } from '../../value/json.ts'

export interface Room {
  /** Characters for each stored value. */
  readonly value: number
  /** Items for each list. */
  readonly list: number
}

export const IN_A_LIST: Room = { value: 1000, list: 20 }
export const ALONE: Room = { value: 256 * 1024, list: 1000 }

/** Members that hold whatever a task was given or made. */
const STORED = ['input', 'value', 'live', 'error']
const ITEM_SIZE = 1000
const OTHER_SIZE = 16_000

/** A run, entry or record as bounded JSON. A long list is cut, and `omitted` says by how many items. */
export function shown(record: object, room: Room): Record<string, unknown> {
  const omitted: Record<string, number> = {}
  const members = Object.entries(record).map(([name, member]) => {
    if (STORED.includes(name)) return [name, boundedJson(member, room.value)]
    if (!Array.isArray(member)) return [name, boundedJson(member, OTHER_SIZE)]
    if (member.length > room.list) omitted[name] = member.length - room.list
    return [name, member.slice(0, room.list).map((item) => boundedJson(item, ITEM_SIZE))]
  })
  return { ...Object.fromEntries(members), ...(Object.keys(omitted).length > 0 && { omitted }) }
}

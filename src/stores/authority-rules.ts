import { Buffer } from 'node:buffer'
import { MARK_KIND, type Stamp } from './types.ts'

export const isSameStamp = (a: Stamp, b: Stamp | undefined): boolean =>
  a.revision === b?.revision && a.epoch === b.epoch

/** The floor that rises when this mark is pruned. Task and "all" marks have none, and stay. */
export function floorOf(mark: string): 'entity' | 'key' | undefined {
  if (mark.startsWith(MARK_KIND.entity)) return 'entity'
  return mark.startsWith(MARK_KIND.key) ? 'key' : undefined
}

/** The comparison of a compare-and-swap, where `undefined` stands for no record. */
export function isExpected(found: Uint8Array | undefined, expected: Uint8Array | undefined): boolean {
  return found && expected ? Buffer.compare(found, expected) === 0 : found === expected
}

// What is taken out of an input before it is keyed: the fields that --ignore names, and ids that name a single call.

import { count, plural } from '../../base/figures.ts'
import { isObject, type JsonObject } from '../../llm/providers/json.ts'
import { providerRequest } from '../exchange.ts'
import { familyOf } from '../family.ts'
import type { Options } from '../options.ts'
import { type FieldNames, plainKey, unwrapJson } from './names.ts'

/** These name a call, and not what it asks about. */
const CALL_ID = /^(x|client|litellm)?((request|req|call|trace|span|correlation)id|idempotencykey|traceparent)$/
/** These may do either. */
const MAYBE_CALL_ID = /(id|nonce|time|timestamp|edat|sentat)$|^ts$/
const DEEPEST = 4
/** With more of the inputs distinct than this, hardly anything repeats. */
const NEARLY_ALL = 0.9

export class LeftOut {
  /** For the report: what was left out unasked, and what perhaps should be. */
  readonly notes: string[] = []
  /** The ids that were left out unasked, as the log spells them. */
  readonly callIds: string[] = []
  private readonly names: FieldNames
  private readonly isInputNamed: boolean
  private readonly paths: readonly string[]
  private readonly keys: string[]

  constructor({ ignore = [], input }: Options, names: FieldNames) {
    this.names = names
    this.isInputNamed = input !== undefined
    this.paths = ignore.filter((path) => path.includes('.'))
    this.keys = ignore.map(plainKey)
  }

  fromRecord(record: JsonObject): JsonObject {
    return this.paths.length === 0 ? record : (this.paths.reduce(withoutPath, record) as JsonObject)
  }

  fromInput(input: unknown): unknown {
    return withoutKeys(input, this.keys)
  }

  /** For fields gathered from a record, whose own names may no longer be the log's. */
  fromEach(fields: JsonObject): JsonObject {
    if (this.keys.length === 0) return fields
    return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, this.fromInput(value)]))
  }

  /** Looks in a file's first inputs for ids that keep them from repeating. */
  survey(given: unknown[]): void {
    const suspected = given.filter((input) => this.suspectsIn(input).length > 0 && !isTooDeep(input))
    // A provider's format has fields, such as `metadata`, that are not keyed in any case.
    let inputs = suspected.map((input): unknown => providerRequest({ input })?.keyed.body ?? input)
    if (countDistinct(inputs) <= NEARLY_ALL * inputs.length) return

    const suspects = new Map<string, unknown[]>()
    for (const [key, value] of inputs.flatMap((input) => this.suspectsIn(input))) {
      if (!suspects.get(key)?.push(value)) suspects.set(key, [value])
    }
    // Without a prompt beside it, the id may be the very question. What --input names is keyed as it is.
    if (!this.isInputNamed && inputs.every((input) => this.hasPrompt(input))) {
      this.leaveOut([...suspects.keys()].filter((key) => CALL_ID.test(plainKey(key))))
      inputs = inputs.map((input) => withoutKeys(input, this.callIds.map(plainKey)))
    }
    const varying = [...suspects].filter(([, values]) => 2 * countDistinct(values) > values.length).map(([key]) => key)
    this.suggest(
      varying.filter((key) => !this.callIds.includes(key)),
      inputs,
    )
  }

  private leaveOut(ids: string[]): void {
    if (ids.length === 0) return
    this.callIds.push(...ids)
    this.keys.push(...ids.map(plainKey))
    this.notes.push(
      `Left out of the requests, as the id of a single call: ${ids.join(', ')}. A cache keys all that it is given, so ` +
        'keep it out of what you cache. If it does change the answer, name the whole request with --input.',
    )
  }

  private suggest(ids: string[], inputs: unknown[]): void {
    const keys = ids.map(plainKey)
    const [now, then] = [countDistinct(inputs), countDistinct(inputs.map((input) => withoutKeys(input, keys)))]
    if (then >= now) return
    this.notes.push(
      `New in most requests, and keyed: ${ids.join(', ')}. Without it, ${plural(inputs.length, 'request')} at the start ` +
        `would have ${count(then)} distinct, not ${count(now)}. If it does not change the answer, pass --ignore ${ids.join()}.`,
    )
  }

  private suspectsIn(input: unknown): [string, unknown][] {
    return membersOf(input).filter(([key, value]) => {
      const name = plainKey(key)
      if (typeof value === 'object' || !(CALL_ID.test(name) || MAYBE_CALL_ID.test(name))) return false
      return (this.names.of(key)?.role ?? 'time') === 'time'
    })
  }

  private hasPrompt(input: unknown): boolean {
    return membersOf(input).some(([key, value]) => {
      const role = this.names.of(key)?.role
      return (role === 'input' || role === 'vagueInput') && !isObject(value)
    })
  }
}

const isTooDeep = (input: unknown) => Number.isNaN(familyOf(input))

const countDistinct = (values: unknown[]) => new Set(values.map((value) => JSON.stringify(value))).size

/** Lists are not entered, here or below: they hold messages and documents, whose ids are part of what is asked. */
function membersOf(value: unknown, depth = 0): [string, unknown][] {
  if (!isObject(value) || depth === DEEPEST) return []
  return Object.entries(value).flatMap((member) => [member, ...membersOf(member[1], depth + 1)])
}

/** Takes out the outermost member of each name, so that leaving out a record's `id` keeps that of its `order`. */
function withoutKeys(value: unknown, keys: readonly string[], depth = 0): unknown {
  if (keys.length === 0 || !isObject(value) || depth === DEEPEST) return value
  const own = Object.keys(value).map(plainKey)
  const deeper = keys.filter((key) => !own.includes(key))
  const kept = Object.entries(value).filter(([key]) => !keys.includes(plainKey(key)))
  return Object.fromEntries(kept.map(([key, member]) => [key, withoutKeys(member, deeper, depth + 1)]))
}

function withoutPath(holder: unknown, path: string): unknown {
  const value = unwrapJson(holder)
  if (!isObject(value)) return holder
  const [first = '', ...rest] = path.split('.')
  const members = Object.entries(value).flatMap(([key, member]) => {
    if (plainKey(key) !== plainKey(first)) return [[key, member]]
    return rest.length > 0 ? [[key, withoutPath(member, rest.join('.'))]] : []
  })
  return Object.fromEntries(members)
}

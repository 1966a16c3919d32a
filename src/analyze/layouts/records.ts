// Records of any shape, read by the names of their fields: an application's own log, LiteLLM, Helicone, Mooncake.
import { routeOf } from '../../llm/providers/index.ts'
import { isObject, type JsonObject, objectOf, textOf } from '../../llm/providers/json.ts'
import { CHOOSABLE } from '../options.ts'
import { between, type Call, type Context, labelOf } from './call.ts'
import { LeftOut } from './left-out.ts'
import { type Field, type Role, unwrapJson } from './names.ts'
import { amountOf, type DecimalMark, decimalMarkOf, isNothing } from './numbers.ts'
import { isPlaceholder } from './placeholders.ts'

const DEEPEST_NEST = 3
const MOST_LISTED = 40
const FAILURE = /^\s*([45]\d\d|fail(ed|ure)?|error|timeout|timed.out|cancell?ed)\s*$/i
const ALIASES: Record<string, string> = { request_model: 'model', model_name: 'model', model_id: 'model' }

/** What a record holds for each role. */
class Found {
  /** Inputs and settings. */
  keyed: Record<string, unknown> = {}
  keyedCount = 0
  inputCount = 0
  blankInputs = 0
  lastInput: unknown
  /** The date, where the time of day has a column of its own. */
  date: unknown
  values: Partial<Record<Role, unknown>> = {}
  /** The roles that have a value, a bit each. */
  taken = 0
}

export class Records {
  readonly leftOut: LeftOut
  private readonly context: Context
  private readonly flags
  /** For each role of the record in hand, the rank of the name that its value came from. */
  private readonly ranks = new Int32Array(32)
  private takesVague = true
  /** The names seen in the first records, with what each was taken for. */
  private readonly seen = new Map<string, Role | 'unused'>()
  private decimalMark: DecimalMark | undefined
  private surveying = false

  constructor(context: Context) {
    this.context = context
    this.leftOut = new LeftOut(context.options, context.names)
    this.flags = CHOOSABLE.filter((flag) => context.options[flag] !== undefined)
  }

  /** Learns from the first records what no single one can show. */
  survey(first: JsonObject[]): void {
    const records = first.map((record) => this.leftOut.fromRecord(record))
    this.surveying = true
    for (const record of records) {
      const found = this.find(record)
      if (found.inputCount > 0 || found.values.blocks || isObject(found.values.body)) this.takesVague = false
      this.context.times.learn(found.values.time)
      this.context.times.learn(found.date)
      this.decimalMark ??= [found.values.cost, found.values.duration, found.values.seconds]
        .map(decimalMarkOf)
        .find(Boolean)
    }
    this.surveying = false
    this.leftOut.survey(records.map((record) => this.inputOf(record, this.find(record))))
  }

  fields(): Record<string, string[]> {
    const { options } = this.context
    const fields: Record<string, string[]> = {}
    for (const flag of [...this.flags, 'input' as const]) if (options[flag]) fields[flag] = [options[flag]].flat()
    const flagged = new Set(Object.keys(fields))
    const named = Object.values(fields).flat()
    for (const [key, role] of this.seen) {
      const isInput =
        role === 'input' || role === 'body' || role === 'blocks' || (role === 'vagueInput' && this.takesVague)
      const use = isInput ? 'input' : role
      if (role === 'nest' || named.includes(key)) continue
      const list = flagged.has(use) || use === 'vagueInput' ? 'unused' : use
      fields[list] = [...(fields[list] ?? []), key]
    }
    const { callIds } = this.leftOut
    return callIds.length === 0 ? fields : { ...fields, unused: [...new Set([...(fields.unused ?? []), ...callIds])] }
  }

  get hasSeenAny(): boolean {
    return this.seen.size > 0
  }

  hasInput(record: JsonObject): boolean {
    return this.find(record).inputCount > 0
  }

  read(given: JsonObject, line: number, size: number): void {
    const record = this.leftOut.fromRecord(given)
    const { problems, times } = this.context
    const found = this.find(record)
    const { values } = found
    const input = this.inputOf(record, found)
    if (input === undefined) {
      problems.add('no_input', line)
      return
    }

    const blocks = Array.isArray(values.blocks) ? values.blocks : undefined
    // Mooncake counts milliseconds from the start of its trace.
    if (blocks && typeof values.time === 'number' && values.time < 1e8) times.unit ??= 'ms'
    const isTimeOfDay =
      typeof found.date === 'string' && typeof values.time === 'string' && /^\s*\d\d?:/.test(values.time)
    const time = times.read(isTimeOfDay ? `${found.date} ${values.time}` : values.time, line)
    const seconds = this.amount(values.seconds, line)
    // An answer that came from a cache shows neither what a call costs nor what a fresh one would say.
    const wasCached = values.cached !== undefined && /^true$/i.test(labelOf(values.cached) ?? '')
    const url = textOf(values.url)
    const call: Call = {
      input,
      url,
      // A provider's URL is keyed with its request.
      variant: url && !routeOf(url) ? url : undefined,
      task: labelOf(values.task),
      tenant: labelOf(values.tenant),
      user: labelOf(values.user ?? (isObject(input) ? (input.user ?? objectOf(input.metadata).user_id) : undefined)),
      blocks,
      time,
      duration:
        this.amount(values.duration, line) ??
        (seconds === undefined
          ? between(time, values.end === undefined ? undefined : times.read(values.end, line))
          : seconds * 1000),
      response: wasCached ? undefined : values.output,
      failed: hasFailed(values.status, values.error),
      cost: wasCached ? undefined : this.amount(values.cost, line),
      inputTokens: this.amount(values.inputTokens, line, true),
      outputTokens: this.amount(values.outputTokens, line, true),
    }
    this.context.add(call, line, size)
  }

  /** `undefined` if the record has no input field, and `null` if that field is blank. */
  private inputOf(record: JsonObject, found: Found): unknown {
    const { input } = this.context.options
    return input ? this.namedInput(input, record, found) : this.usualInput(found)
  }

  private namedInput(paths: readonly string[], record: JsonObject, found: Found): unknown {
    const parts = paths.map((path) => this.leftOut.fromInput(this.context.names.at(path, [record])))
    if (parts.every((part) => part === undefined)) return undefined
    if (parts.every((part) => isPlaceholder(part))) return null
    if (paths[0] === '.') return parts[0]
    const chosen = parts.length > 1 ? parts : parts[0]
    if (found.keyedCount === 0) return chosen
    return { ...this.leftOut.fromEach(found.keyed), [paths.join() === 'messages' ? 'messages' : 'chosen']: chosen }
  }

  private usualInput(found: Found): unknown {
    const { values } = found
    const keyed = this.leftOut.fromEach(found.keyed)
    if (Array.isArray(values.blocks)) return values.blocks.length > 0 ? [values.inputTokens, values.blocks] : null
    const { body } = values
    if (isObject(body) && !isPlaceholder(body) && (found.inputCount === 0 || this.holdsInput(body))) {
      return this.leftOut.fromInput(body.model === undefined && keyed.model ? { ...body, model: keyed.model } : body)
    }
    if (found.inputCount > 0) {
      if (found.blankInputs === found.inputCount) return null
      return found.keyedCount === 1 && typeof found.lastInput === 'string' ? found.lastInput : keyed
    }
    if (body !== undefined && isPlaceholder(body)) return null
    const vague = this.takesVague ? this.leftOut.fromInput(body ?? values.vagueInput) : undefined
    return vague === undefined || found.keyedCount === 0 ? vague : { ...keyed, input: vague }
  }

  private holdsInput(object: JsonObject): boolean {
    return Object.keys(object).some((key) => this.context.names.of(key)?.role === 'input')
  }

  private amount(value: unknown, line: number, isCount = false): number | undefined {
    if (value === undefined) return undefined
    const amount = amountOf(value, isCount ? 'count' : this.decimalMark)
    if (!Number.isNaN(amount)) return amount
    this.context.problems.add('bad_number', line)
    return undefined
  }

  private find(record: JsonObject): Found {
    const found = new Found()
    this.gather(record, found, 0)
    for (const flag of this.flags) found.values[flag] = this.context.names.chosen(flag, undefined, record)
    return found
  }

  private gather(object: JsonObject, found: Found, depth: number): void {
    for (const key in object) {
      const field = this.context.names.of(key)
      const value = object[key]
      if (this.surveying && (field || depth === 0) && this.seen.size < MOST_LISTED) {
        this.seen.set(key.slice(0, 60), field?.role ?? 'unused')
      }
      if (field) this.take(field, value, found, depth)
    }
  }

  private take({ role, name, rank, slot }: Field, given: unknown, found: Found, depth: number): void {
    const mayBeJson =
      role === 'nest' || role === 'body' || role === 'blocks' || name === 'messages' || name === 'message'
    const value = mayBeJson ? unwrapJson(given) : given
    // A logger's `context` holds ids; a prompt's is text. A log service wraps the program's own record in `message`.
    const isWrapper = isObject(value) && (name === 'context' || (name === 'message' && this.holdsInput(value)))
    if (role === 'nest' || isWrapper || (role === 'body' && this.isEnvelope(value))) {
      if (depth < DEEPEST_NEST && isObject(value)) this.gather(value, found, depth + 1)
    } else if (role === 'input' || role === 'setting') {
      // `usage.input` counts tokens.
      if (depth > 0 && role === 'input' && typeof value === 'number') return
      this.takeKeyed(role, name, value, found)
    } else if (role === 'vagueInput' || role === 'body' || (value !== null && value !== '')) {
      if (name === 'date') found.date = value
      if (found.taken & (1 << slot) && (this.ranks[slot] as number) <= rank + 100 * depth) return
      found.taken |= 1 << slot
      this.ranks[slot] = rank + 100 * depth
      found.values[role] = value
    }
  }

  private takeKeyed(role: Role, name: string, value: unknown, found: Found): void {
    if (role === 'input') {
      if (this.context.options.input) return
      found.inputCount++
      found.lastInput = value
      if (isPlaceholder(value)) found.blankInputs++
      // An input left empty beside others, such as that of an instruction, does not blank the record.
      if (value === null || value === '') return void found.keyedCount++
    } else if (value === null || value === '') return
    const alias = ALIASES[name]
    const key = alias && found.keyed[alias] === undefined ? alias : name
    // Two fields of one name, at different depths or in different cases, both count.
    found.keyed[found.keyed[key] === undefined ? key : `${key}${found.keyedCount}`] = value
    found.keyedCount++
  }

  /** An HTTP request, with the body among its headers and the like. */
  private isEnvelope(value: unknown): boolean {
    return isObject(value) && (value.body !== undefined || value.headers !== undefined) && !this.holdsInput(value)
  }
}

function hasFailed(status: unknown, error: unknown): boolean {
  if (status !== undefined && FAILURE.test(labelOf(status) ?? '')) return true
  if (isObject(error)) return Object.keys(error).length > 0
  return !isNothing(error) && !/^(false|0|no|\{\})$/i.test(labelOf(error) ?? 'false')
}

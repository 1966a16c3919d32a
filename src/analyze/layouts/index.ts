import { isObject, type JsonObject, objectOf, objectsOf, textOf } from '../../llm/providers/json.ts'
import { type Batches, isBatchRequest, isBatchResult } from './batch.ts'
import type { Context } from './call.ts'
import { readHarEntry } from './har.ts'
import { isObservation, readObservation } from './langfuse.ts'
import { isAttributes, isOtlp, isSpan, readSpan, spansOf } from './otel.ts'
import { Records } from './records.ts'
import { Traces } from './traces.ts'

export type Layout =
  'HAR' | 'OpenAI batch input' | 'OpenAI batch output' | 'Langfuse' | 'OpenTelemetry' | 'LiteLLM' | 'Helicone'

/** How much of a file is held back and looked over before any of it is counted. */
const SURVEY = { records: 20_000, characters: 4 * 1024 * 1024 }
/** Where an API's reply keeps its page of records. */
const LISTS = ['data', 'requests', 'records', 'results', 'items', 'rows', 'logs', 'spans', 'traces']

type Held = [record: unknown, line: number, size: number]

/** Turns the records of one file into calls, each by the layout that it shows. */
export class Layouts {
  readonly seen = new Set<Layout>()
  readonly records: Records
  private readonly context: Context
  private readonly batches: Batches
  private readonly traces: Traces
  private held: Held[] | undefined = []
  private heldSize = 0
  private hasLists = false

  constructor(context: Context, batches: Batches) {
    this.context = context
    this.batches = batches
    this.records = new Records(context)
    this.traces = new Traces(context)
  }

  take = (record: unknown, line: number, size: number): void => {
    const list = this.held || this.hasLists ? this.listIn(record) : undefined
    if (!list) {
      this.takeOne(record, line, size)
      return
    }
    this.hasLists = true
    for (const item of list) this.takeOne(item, line, size / list.length)
  }

  end(): void {
    this.release()
    this.traces.release()
  }

  private listIn(record: unknown): unknown[] | undefined {
    // A list of records is a page of them; a list of messages is one input.
    if (Array.isArray(record)) return isObject(record[0]) && this.hasInput(record[0]) ? record : undefined
    if (!isObject(record)) return undefined
    const values = Object.values(record)
    const list = values.length === 1 ? values[0] : LISTS.map((name) => record[name]).find(Array.isArray)
    if (!Array.isArray(list) || isOtlp(record) || record.observations || record.hash_ids) return undefined
    return this.hasInput(record) ? undefined : list
  }

  private hasInput(record: JsonObject): boolean {
    const { options, names } = this.context
    return options.input?.some((path) => names.at(path, [record]) !== undefined) ?? this.records.hasInput(record)
  }

  private takeOne(record: unknown, line: number, size: number): void {
    if (!this.held) {
      this.read(record, line, size)
      return
    }
    this.heldSize += size
    if (this.held.push([record, line, size]) >= SURVEY.records || this.heldSize >= SURVEY.characters) this.release()
  }

  private release(): void {
    const { held = [] } = this
    this.held = undefined
    const plain = held
      .map(([record]) => record)
      .filter(isObject)
      .filter((record) => !this.layoutOf(record))
    this.records.survey(plain)
    if (plain[0]?.call_type !== undefined && plain[0].startTime !== undefined) this.seen.add('LiteLLM')
    if (plain[0]?.request_created_at !== undefined) this.seen.add('Helicone')
    for (const entry of held) this.read(...entry)
  }

  private layoutOf(record: JsonObject): Layout | undefined {
    if (this.context.options.input) return undefined
    if (record.log !== undefined && Array.isArray(objectOf(record.log).entries)) return 'HAR'
    if (isBatchRequest(record)) return 'OpenAI batch input'
    if (isBatchResult(record)) return 'OpenAI batch output'
    if (Array.isArray(record.observations) || isObservation(record)) return 'Langfuse'
    return isOtlp(record) || isSpan(record) || isAttributes(record) ? 'OpenTelemetry' : undefined
  }

  private read(record: unknown, line: number, size: number): void {
    const { context } = this
    if (!isObject(record)) {
      // A line of text, or a list of messages.
      if (this.records.hasSeenAny) context.problems.add('no_input', line)
      else context.add({ input: record }, line, size)
      return
    }
    const layout = this.layoutOf(record)
    if (!layout) {
      this.records.read(record, line, size)
      return
    }
    this.seen.add(layout)
    if (layout === 'HAR')
      for (const entry of objectsOf(objectOf(record.log).entries)) readHarEntry(entry, line, context)
    else if (layout === 'OpenAI batch input') this.batches.request(record, line, size, context)
    else if (layout === 'OpenAI batch output') this.batches.result(record, line, context)
    else if (layout === 'Langfuse') this.readLangfuse(record, line)
    else this.readOtel(record, line)
  }

  private readLangfuse(record: JsonObject, line: number): void {
    const trace = objectOf(record.trace ?? record)
    for (const observation of objectsOf(record.observations ?? record)) {
      this.traces.add(textOf(observation.traceId), readObservation(observation, trace, line, this.context))
    }
  }

  private readOtel(record: JsonObject, line: number): void {
    const lone: [JsonObject, JsonObject] = [
      isSpan(record) ? record : { attributes: record },
      objectOf(objectOf(record.resource).attributes),
    ]
    for (const [span, resource] of isOtlp(record) ? spansOf(record) : [lone]) {
      this.traces.add(...readSpan(span, resource, line, this.context))
    }
  }
}

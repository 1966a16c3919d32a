import { isSet, type JsonObject, objectOf, textOf } from '../../llm/providers/json.ts'
import { type Context, describe, labelOf, type Outcome, type Receipt } from './call.ts'

/** The Batch API charges half the list price. */
const PRICE_SHARE = 0.5
/** Ten full batches. A request past this is counted, but its result is not waited for. */
const MOST_WAITING = 500_000

export const isBatchRequest = (record: JsonObject) => record.custom_id !== undefined && record.body !== undefined
export const isBatchResult = (record: JsonObject) =>
  record.custom_id !== undefined && (objectOf(record.response).status_code !== undefined || record.response === null)

/** Joins OpenAI's batch input and output files on `custom_id`, in whichever order they come. Ids may recur. */
export class Batches {
  private readonly requests = new Map<string, (Receipt | undefined)[]>()
  private readonly results = new Map<string, Outcome[]>()

  request(record: JsonObject, line: number, size: number, context: Context): void {
    const { body } = record
    const call = {
      ...describe(context, line, { user: objectOf(body).user }, record, body),
      input: body,
      url: textOf(record.url),
    }
    const receipt = context.add(call, line, size)
    if (this.results.size === 0 && this.requests.size >= MOST_WAITING) return
    const outcome = takeOrWait(this.results, this.requests, record, receipt)
    if (receipt && outcome) context.settle(receipt, outcome)
  }

  result(record: JsonObject, line: number, context: Context): void {
    const { status_code, body } = objectOf(record.response)
    const outcome = {
      response: body,
      failed: isSet(record.error) || labelOf(status_code) !== '200',
      priceShare: PRICE_SHARE,
      time: context.times.read(objectOf(body).created, line),
    }
    const receipt = takeOrWait(this.requests, this.results, record, outcome)
    if (receipt) context.settle(receipt, outcome)
  }

  get unmatchedResults(): number {
    return [...this.results.values()].reduce((sum, waiting) => sum + waiting.length, 0)
  }
}

function takeOrWait<Other, Own>(others: Map<string, Other[]>, own: Map<string, Own[]>, record: JsonObject, item: Own) {
  const id = labelOf(record.custom_id) ?? ''
  const waiting = others.get(id)
  if (waiting?.length === 1) others.delete(id)
  if (!waiting && !own.get(id)?.push(item)) own.set(id, [item])
  return waiting?.shift()
}

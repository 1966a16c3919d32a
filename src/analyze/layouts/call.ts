import type { Route } from '../../llm/providers/index.ts'
import type { Options } from '../options.ts'
import type { Problems } from '../read/problems.ts'
import type { FieldNames } from './names.ts'
import type { Times } from './times.ts'

/** How a call ended. */
export interface Outcome {
  response?: unknown
  /** Whether `response` is as it came from the provider, so that a missing end means it was cut. */
  verbatim?: boolean
  failed?: boolean
  cost?: number | undefined
  /** The share of the list price that was paid. */
  priceShare?: number
  inputTokens?: number | undefined
  outputTokens?: number | undefined
  time?: number | undefined
  duration?: number | undefined
}

/** One logged call, whatever the layout of its log. */
export interface Call extends Outcome {
  input: unknown
  /** Where the input was sent, if the log says. */
  url?: string | undefined
  /** What else changes the answer, such as headers. */
  variant?: string | undefined
  task?: string | undefined
  tenant?: string | undefined
  user?: string | undefined
  /** Hashes of the prompt's blocks, in order. */
  blocks?: unknown[] | undefined
}

/** What is kept of a request until its outcome is known. */
export interface Receipt {
  readonly row: number
  readonly rows: number
  readonly route: Route | undefined
  readonly expected: number
  readonly model: string | undefined
}

/** What a layout needs of the file that is being read. */
export interface Context {
  readonly options: Options
  readonly names: FieldNames
  readonly times: Times
  readonly problems: Problems
  /** Counts the call, unless it has to be left out. */
  add(call: Call, line: number, size: number): Receipt | undefined
  /** Adds an outcome that was logged apart from its request. */
  settle(receipt: Receipt, outcome: Outcome): void
}

/** A tenant, user or call site. */
export function labelOf(value: unknown): string | undefined {
  if (typeof value === 'number' || typeof value === 'boolean') return String(value)
  if (typeof value === 'string') return value.trim() || undefined
  const { id, name } = (value ?? {}) as { id?: unknown; name?: unknown }
  return typeof (id ?? name) === 'object' || (id ?? name) === undefined ? undefined : labelOf(id ?? name)
}

/** Who called, from where and when: as the flags say of `holders`, or else as the layout has it. */
export function describe(
  { names, times }: Context,
  line: number,
  usual: { task?: unknown; tenant?: unknown; user?: unknown; time?: unknown },
  ...holders: unknown[]
): Pick<Call, 'task' | 'tenant' | 'user' | 'time'> {
  return {
    task: labelOf(names.chosen('task', usual.task, ...holders)),
    tenant: labelOf(names.chosen('tenant', usual.tenant, ...holders)),
    user: labelOf(names.chosen('user', usual.user, ...holders)),
    time: times.read(names.chosen('time', usual.time, ...holders), line),
  }
}

export const between = (start: number | undefined, end: number | undefined) =>
  start === undefined || end === undefined ? undefined : end - start

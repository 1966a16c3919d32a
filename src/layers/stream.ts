import { Cancellation } from '../base/cancellation.ts'
import { deferred, type MaybePromise } from '../base/maybe.ts'
import type { Provenance } from '../base/provenance.ts'
import type { Found, Negative, NotFound, Result } from '../base/results.ts'
import type { Call, CallOptions, LookupOptions } from '../engine/call.ts'
import type { Engine } from '../engine/engine.ts'
import type { Entry } from '../engine/entry.ts'
import type { Explanation } from '../engine/explain.ts'
import type { Flight } from '../engine/flight.ts'
import { lookup } from '../engine/lookup.ts'
import { notFoundError, resultOf } from '../engine/present.ts'
import type { Task } from '../engine/task.ts'
import type { Caller } from '../tenancy/caller.ts'
import { checkCallOptions, explainerOf } from './handle.ts'
import { CUT, defineStream, type StreamDefinition } from './stream-producer.ts'
import { liveChunks, readerLeft } from './stream-reader.ts'
import type { AnyCaller, Arguments, CheckedVersions, EvidenceOptions, Field, RunOf, VersionValues } from './types.ts'

/** A stream that has begun. While it is still being computed it has no provenance yet. */
export interface OpenStream<T> extends Omit<Found<AsyncIterableIterator<T>>, 'provenance'> {
  readonly provenance: Provenance | undefined
  /** How it ended, with all its chunks: `incomplete` if `complete` did not hold. */
  readonly ended: Promise<Result<T[]>>
}

export type StreamResult<T> = OpenStream<T> | NotFound<T[]>

export interface StreamHandle<I, T, C = AnyCaller> {
  /** The chunks, as they arrive. Leaving the loop early ends the computation unless another caller reads it. */
  (...call: Arguments<C, I>): AsyncIterableIterator<T>
  /** Resolves at the first chunk. */
  lookup(...call: Arguments<C, I>): Promise<StreamResult<T>>
  explain(...call: Arguments<C, I>): Promise<Explanation>
}

export type DefineStream<C extends Caller> = <
  I,
  T,
  const V extends VersionValues = Record<never, never>,
  const F extends Field<C> = never,
  Shared extends string | undefined = undefined,
>(
  name: string,
  options: EvidenceOptions<I, T[], F, Shared> & {
    readonly versions?: CheckedVersions<V>
    readonly compute: (input: I, run: RunOf<C, V, F, Shared>) => MaybePromise<AsyncIterable<T> | Negative>
    /** Whether these chunks are a whole answer. A stream that merely ended may have been cut. */
    readonly complete: (chunks: NoInfer<T>[]) => MaybePromise<boolean>
  },
) => StreamHandle<I, T, C>

/** Either a finished call, or one whose stream is still being computed. */
export type StreamStart =
  | { readonly call: Call; readonly live?: undefined }
  | { readonly call: Call; readonly live: AsyncIterableIterator<unknown>; readonly finished: Promise<Call> }

/** Resolves at the first chunk of a running stream, or else when the lookup ends. */
export function startStream(
  engine: Engine,
  task: Task,
  callerOrRun: unknown,
  input: unknown,
  options: LookupOptions,
): Promise<StreamStart> {
  const start = deferred<StreamStart>()
  const onChunks = (call: Call, flight: Flight) =>
    start.resolve({ call, live: liveChunks(call, flight, () => finished.then(checkEnding)), finished })
  const finished = lookup(engine, task, callerOrRun, input, { ...options, onChunks }, (call) => call)
  finished.then((call) => start.resolve({ call }), start.reject)
  return start.promise
}

function checkEnding(call: Call): void {
  if (call.served?.state === 'found' || call.served?.source === CUT) return
  throw notFoundError(call.task.name, resultOf(call) as NotFound<unknown>)
}

/** How a running stream came to this call, before the lookup has ended and can say so itself. */
export function liveStatusOf(call: Call): Pick<Result<unknown>, 'cache' | 'reason'> {
  if (!call.computed) return { cache: 'joined', reason: 'in_flight' }
  const bypass = call.engine.mode === 'observe' ? 'observe' : call.bypass
  return bypass ? { cache: 'bypass', reason: bypass } : { cache: 'miss', reason: call.changes[0]?.reason }
}

/** By hand, since a generator takes three promises for each chunk. */
function replay(call: Call): AsyncIterableIterator<unknown> {
  checkEnding(call)
  let chunks = ((call.served as Entry).copy() as unknown[]).values()
  return {
    [Symbol.asyncIterator]() {
      return this
    },
    async next() {
      call.options.signal?.throwIfAborted()
      return chunks.next()
    },
    async return() {
      chunks = [].values()
      return chunks.next()
    },
  }
}

function streamResultOf(start: StreamStart): StreamResult<unknown> {
  const { call } = start
  if (start.live === undefined) {
    const result = resultOf(call) as Result<unknown[]>
    return result.state === 'found' ? { ...result, value: replay(call), ended: Promise.resolve(result) } : result
  }
  const ended = start.finished.then(resultOf) as Promise<Result<unknown[]>>
  // The reader meets the same failure, so nobody has to await this.
  ended.catch(() => {})
  const { changes, address } = call
  return {
    state: 'found',
    value: start.live,
    ...liveStatusOf(call),
    changes,
    key: address.key,
    provenance: undefined,
    ended,
  }
}

/** An iterator over a stream that has yet to start. Unlike a generator's, its `return` does not wait for a `next`. */
function chunksOf(starting: Promise<StreamStart>, left: Cancellation): AsyncIterableIterator<unknown> {
  const chunks = starting.then((start) => start.live ?? replay(start.call))
  let started: AsyncIterableIterator<unknown> | undefined
  chunks.then(
    (iterator) => {
      started = iterator
    },
    () => {},
  )
  return {
    [Symbol.asyncIterator]() {
      return this
    },
    next: () => started?.next() ?? chunks.then((iterator) => iterator.next()),
    async return() {
      if (started === undefined) left.cancel(readerLeft())
      await chunks.then(
        (iterator) => iterator.return?.(undefined),
        () => {},
      )
      return { done: true, value: undefined }
    },
  }
}

export function streamLayer<C extends Caller>(engine: Engine): DefineStream<C> {
  return (name, options) => {
    const task = defineStream(engine, name, options as unknown as StreamDefinition)
    const start = async (caller: unknown, input: unknown, given: CallOptions | undefined, left?: Cancellation) =>
      startStream(engine, task, caller, input, { ...checkCallOptions(task, caller, given), left })
    const handle = (caller: unknown, input: unknown, given?: CallOptions) => {
      const left = new Cancellation()
      return chunksOf(start(caller, input, given, left), left)
    }
    return Object.assign(handle, {
      lookup: (caller: unknown, input: unknown, given?: CallOptions) =>
        start(caller, input, given).then(streamResultOf),
      explain: explainerOf(engine, task),
    }) as never
  }
}

import { type Duration, optionalDuration } from './duration.ts'
import { checkOption, checkOptions } from './options.ts'
import type { Provenance } from './provenance.ts'
import type { Change, Reason } from './reasons.ts'

export type State = 'found' | 'absent' | 'incomplete' | 'upstream_unavailable' | 'denied'
export type CacheStatus = 'hit' | 'miss' | 'joined' | 'stale' | 'bypass'

export interface ResultFacts {
  readonly cache: CacheStatus
  /** Why this was not a hit. When a computed result was not stored, it says why not. */
  readonly reason: Reason | undefined
  /** What changed since the last entry for this task and input. */
  readonly changes?: readonly Change[]
  /** Unset when the call was refused before it had a key. */
  readonly key: string | undefined
  readonly provenance: Provenance | undefined
}

export interface Found<T> extends ResultFacts {
  readonly state: 'found'
  readonly value: T
  readonly key: string
  readonly provenance: Provenance
}

export interface NotFound<T> extends ResultFacts {
  readonly state: Exclude<State, 'found'>
  /** The part that was found, for `incomplete`. */
  readonly value: T | undefined
  /** Who said so. */
  readonly source: string
  /** Milliseconds, for `upstream_unavailable`. */
  readonly retryAfter?: number
}

export type Result<T> = Found<T> | NotFound<T>

/** What `compute` returns in place of a value. */
export class Negative<T = never> {
  // A private member makes the type nominal, so that a value of the same shape is never taken for one.
  declare private readonly nominal: never
  readonly state: NotFound<T>['state']
  readonly source: string
  readonly value: T | undefined
  readonly retryAfter: number | undefined

  constructor(state: NotFound<T>['state'], source: string, value?: T, retryAfter?: number) {
    this.state = state
    this.source = source
    this.value = value
    this.retryAfter = retryAfter
  }
}

function sourceOf(options: { source: string }, helper: string, ...others: string[]): string {
  checkOptions(options, ['source', ...others], `${helper}()`)
  const { source } = options
  checkOption(typeof source === 'string' && source !== '', `source in ${helper}()`, 'the name of what you asked')
  return source
}

/** The source answered in full, and the thing is not there. Stored only when the task sets `absentFor`. */
export function absent(options: { source: string }): Negative {
  return new Negative('absent', sourceOf(options, 'absent'))
}

/** The source gave only part of an answer. Never stored. */
export function incomplete<T = never>(options: { source: string; value?: T }): Negative<T> {
  return new Negative('incomplete', sourceOf(options, 'incomplete', 'value'), options.value)
}

/** The source could not be asked. Never stored. */
export function unavailable(options: { source: string; retryAfter?: Duration | undefined }): Negative {
  const source = sourceOf(options, 'unavailable', 'retryAfter')
  return new Negative<never>(
    'upstream_unavailable',
    source,
    undefined,
    optionalDuration(options.retryAfter, 'retryAfter'),
  )
}

/** The source refused this caller. Never stored, and never handed to another caller. */
export function denied(options: { source: string }): Negative {
  return new Negative('denied', sourceOf(options, 'denied'))
}

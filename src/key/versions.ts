import { SameworldError } from '../base/errors.ts'
import { andThen, isPending, type MaybePromise } from '../base/maybe.ts'
import { checkOption } from '../base/options.ts'
import type { VersionLabels } from '../base/provenance.ts'
import { equal } from '../value/equal.ts'
import { hashValue } from './encode.ts'
import { captureKeyed } from './keyable.ts'

type Values = Readonly<Record<string, unknown>>

/** A version whose value depends on the tenant. */
export class PerTenant<T> {
  readonly read: (tenant: string, context: never) => MaybePromise<T>

  constructor(read: PerTenant<T>['read']) {
    this.read = read
  }
}

/** Makes a version that is read on every call, such as a tenant's own prompt or the revision of its index. */
export function perTenant<T, Context = unknown>(
  read: (tenant: string, context: Context) => MaybePromise<T>,
): PerTenant<T> {
  checkOption(typeof read === 'function', "perTenant's argument", 'a function of (tenant, context)')
  return new PerTenant(read)
}

/** A task's versions as they stand for one call. */
export interface Versions {
  /** What `run.versions` shows. */
  readonly values: Values
  readonly labels: VersionLabels
  readonly digest: string
}

/** Shorter than `sha256:` and a hash, so that a label is never taken for one. */
const LONGEST_LABEL = 64

function labelOf(value: unknown): VersionLabels[string] {
  if (typeof value === 'string' && value.length <= LONGEST_LABEL) return value
  if (typeof value === 'number' || typeof value === 'boolean' || value === null) return value
  return `sha256:${hashValue(value)}`
}

export function labelsOf(values: Values, prefix = ''): VersionLabels {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [prefix + name, labelOf(value)]))
}

export function withLabels(versions: Versions, more: VersionLabels): Versions {
  const labels = Object.freeze({ ...versions.labels, ...more })
  return { values: versions.values, labels, digest: hashValue([versions.digest, more]) }
}

/** The names whose labels differ, added and removed ones included. */
export function changedVersions(before: VersionLabels, now: VersionLabels): string[] {
  return Object.keys({ ...before, ...now }).filter((name) => !Object.is(before[name], now[name]))
}

/** The versions that a task declared: copied at definition, apart from those read for each tenant. */
export class DeclaredVersions {
  readonly #task: string
  readonly #fixed: Versions
  readonly #readers: (readonly [string, PerTenant<unknown>])[] = []
  /** Comparing with a tenant's last values is far cheaper than hashing a prompt on every call. */
  readonly #lastRead = new WeakMap<object, { read: Values; versions: Versions }>()

  /** `implied` are versions that the user did not name. `shape` is whatever else makes it a different task. */
  constructor(task: string, declared: Values, implied: Values, shape: unknown) {
    this.#task = task
    const fixed: [string, unknown][] = []
    for (const [name, value] of Object.entries(declared)) {
      if (value instanceof PerTenant) this.#readers.push([name, value])
      else fixed.push([name, value])
    }
    const values = this.#capture(fixed)
    const labels = Object.freeze(labelsOf({ ...implied, ...values }))
    this.#fixed = { values, labels, digest: hashValue([labels, shape]) }
  }

  get dependsOnTenant(): boolean {
    return this.#readers.length > 0
  }

  resolve(scope: { readonly tenant: string | undefined }, context: unknown): MaybePromise<Versions> {
    if (this.#readers.length === 0) return this.#fixed
    const pending = this.#readers.map(([, version]) => version.read(scope.tenant as string, context as never))
    return andThen(pending.some(isPending) ? Promise.all(pending) : pending, (values) => {
      const named = this.#readers.map(([name], index): [string, unknown] => [name, values[index]])
      const last = this.#lastRead.get(scope)
      if (last && named.every(([name, value]) => equal(value, last.read[name]))) return last.versions
      const read = this.#capture(named)
      const versions = { ...withLabels(this.#fixed, labelsOf(read)), values: { ...this.#fixed.values, ...read } }
      this.#lastRead.set(scope, { read, versions })
      return versions
    })
  }

  #capture(named: readonly [string, unknown][]): Values {
    return Object.fromEntries(named.map(([name, value]) => [name, this.#captureOne(name, value)]))
  }

  #captureOne(name: string, value: unknown): unknown {
    const subject = `versions.${name} of task '${this.#task}'`
    if (value === undefined) {
      throw new SameworldError('missing_version', `${subject} is undefined. Give it a value, or null for none.`)
    }
    if (typeof value === 'function') {
      throw new SameworldError(
        'invalid_option',
        `${subject} is a function. Pass its value, or wrap it in perTenant() to have it read on every call.`,
      )
    }
    return captureKeyed(value, subject).value
  }
}

import type { StandardSchemaV1 } from '@standard-schema/spec'
import { SameworldError } from '../base/errors.ts'
import type { Negative } from '../base/results.ts'
import type { Call } from '../engine/call.ts'
import type { Engine } from '../engine/engine.ts'
import { checkLabels, NO_LABELS } from '../tenancy/authorizer.ts'
import type { Caller } from '../tenancy/caller.ts'
import { type Definition, defineTask, type LayerRules, VALUE_OPTIONS } from './definition.ts'
import { handleOf } from './handle.ts'
import type {
  CheckedVersions,
  Computation,
  EvidenceOptions,
  Field,
  RunOf,
  TaskHandle,
  ValueOf,
  VersionValues,
} from './types.ts'

/** What a retrieved chunk must say about itself. Take both from the index, not from the caller. */
export type Chunk = ({ readonly tenant: string } | { readonly shared: boolean | string }) & {
  readonly access?: string | readonly string[] | undefined
}

export type DefineRetrieval<C extends Caller> = <
  I,
  R extends readonly Chunk[] | Negative<readonly Chunk[]> | null | undefined,
  const V extends VersionValues,
  const F extends Field<C> = never,
  Shared extends string | undefined = undefined,
  S extends StandardSchemaV1 | undefined = undefined,
>(
  name: string,
  options: EvidenceOptions<I, ValueOf<R, S>, F, Shared> & {
    readonly versions: CheckedVersions<V, 'corpus' | 'ranker'>
    readonly output?: S
  } & Computation<I, R, RunOf<C, V, F, Shared>>,
) => TaskHandle<I, ValueOf<R, S>, C>

const RULES: LayerRules = {
  layer: 'retrieval',
  options: VALUE_OPTIONS,
  requiredVersions: ['corpus', 'ranker'],
  overrides: { inspect: checkChunks },
}

export function retrievalLayer<C extends Caller>(engine: Engine): DefineRetrieval<C> {
  return (name, options) => handleOf(engine, defineTask(engine, name, options as Definition, RULES))
}

/** A foreign chunk shows that the search's own filter is broken, so dropping it quietly would hide a leak. */
function checkChunks(chunks: unknown, { engine, task, scope, tenant }: Call): readonly string[] {
  if (chunks === null || chunks === undefined) return NO_LABELS
  if (!Array.isArray(chunks)) {
    throw new SameworldError('invalid_result', `Retrieval task '${task.name}' must return an array of chunks.`)
  }
  const labels: unknown[] = []
  for (const [index, chunk] of chunks.entries()) {
    const { tenant: owner, shared, access } = (chunk ?? {}) as { tenant?: unknown; shared?: unknown; access?: unknown }
    const namesOwner = owner !== undefined && owner !== null
    const isShared = shared === true || (typeof shared === 'string' && shared !== '')
    if (namesOwner ? owner !== scope.tenant : !isShared) {
      engine.events.emit({ type: 'foreign_chunk', tenant, task: task.name, index })
      const fault = namesOwner
        ? "is another tenant's. Filter the search by run.caller.tenant."
        : 'does not say whose it is. Give each chunk its `tenant`, or `shared: true`.'
      throw new SameworldError('foreign_chunk', `Chunk ${index} from retrieval task '${task.name}' ${fault}`)
    }
    labels.push(...[access ?? []].flat())
  }
  checkLabels(labels, `The access labels of the chunks from task '${task.name}'`)
  return labels
}

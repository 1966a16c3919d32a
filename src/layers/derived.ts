import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Engine } from '../engine/engine.ts'
import type { Caller } from '../tenancy/caller.ts'
import { type Definition, defineTask, VALUE_OPTIONS } from './definition.ts'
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

export type DefineDerived<C extends Caller> = <
  I,
  R,
  const V extends VersionValues = Record<never, never>,
  const F extends Field<C> = never,
  Shared extends string | undefined = undefined,
  S extends StandardSchemaV1 | undefined = undefined,
>(
  name: string,
  options: EvidenceOptions<I, ValueOf<R, S>, F, Shared> & {
    readonly versions?: CheckedVersions<V>
    readonly output?: S
  } & Computation<I, R, RunOf<C, V, F, Shared>>,
) => TaskHandle<I, ValueOf<R, S>, C>

export function derivedLayer<C extends Caller>(engine: Engine): DefineDerived<C> {
  return (name, options) =>
    handleOf(engine, defineTask(engine, name, options as Definition, { layer: 'derived', options: VALUE_OPTIONS }))
}

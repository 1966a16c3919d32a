/** Checks what a user wrote, and turns it into the engine's task. */
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec'
import { type Duration, optionalDuration } from '../base/duration.ts'
import { SameworldError } from '../base/errors.ts'
import { checkOption, checkOptions } from '../base/options.ts'
import type { Layer } from '../base/provenance.ts'
import type { Engine } from '../engine/engine.ts'
import { taskMark } from '../engine/marks.ts'
import type { Task, TaskEconomics } from '../engine/task.ts'
import { DeclaredVersions } from '../key/versions.ts'
import type { VersionValues } from './types.ts'

type UserFunction = (...args: never[]) => unknown

/** The options of any layer, before they are checked. */
export interface Definition {
  readonly versions?: VersionValues
  readonly varyBy?: readonly string[]
  readonly shared?: string | undefined
  readonly output?: StandardSchemaV1 | undefined
  readonly ttl?: Duration | undefined
  readonly staleFor?: Duration | undefined
  readonly absentFor?: Duration | undefined
  readonly timeout?: Duration | undefined
  readonly maxLag?: Duration | undefined
  readonly batchSize?: number | undefined
  readonly economics?: TaskEconomics | undefined
  readonly audit?: number | undefined
  readonly normalize?: UserFunction | undefined
  readonly compute?: UserFunction | undefined
  readonly computeMany?: UserFunction | undefined
  readonly same?: UserFunction | undefined
}

export interface LayerRules {
  readonly layer: Layer
  readonly options: readonly string[]
  readonly requiredVersions?: readonly string[]
  /** Further functions of the user's whose source is part of the default `code` version. */
  readonly code?: readonly UserFunction[]
  readonly builtin?: boolean
  readonly overrides?: Partial<Pick<Task, 'compute' | 'inspect' | 'decision'>>
}

export const COMMON_OPTIONS = [
  'versions',
  'compute',
  'varyBy',
  'normalize',
  'ttl',
  'timeout',
  'economics',
  'audit',
  'same',
]
export const EVIDENCE_OPTIONS = [...COMMON_OPTIONS, 'shared', 'staleFor', 'absentFor', 'maxLag']
export const VALUE_OPTIONS = [...EVIDENCE_OPTIONS, 'output', 'computeMany', 'batchSize']

export function defineTask(engine: Engine, name: string, definition: Definition, rules: LayerRules): Task {
  checkOption(typeof name === 'string' && name.trim() !== '', "A task's name", 'a string that is not empty')
  checkOptions(definition, rules.options, `Task '${name}'`)
  checkShapes(name, definition)
  const duration = (option: 'ttl' | 'staleFor' | 'absentFor' | 'timeout' | 'maxLag') =>
    optionalDuration(definition[option], `${option} of task '${name}'`)
  const varyBy = [...new Set(definition.varyBy)].filter((field) => field !== 'tenant').sort()
  const { compute } = definition
  const task: Task = {
    name,
    mark: taskMark(name),
    layer: rules.layer,
    versions: versionsOf(engine, name, definition, rules, varyBy),
    builtin: rules.builtin === true,
    varyBy,
    shared: definition.shared,
    normalize: definition.normalize as Task['normalize'],
    output: definition.output,
    ttl: duration('ttl') ?? Infinity,
    staleFor: duration('staleFor') ?? 0,
    absentFor: duration('absentFor') ?? 0,
    timeout: duration('timeout'),
    maxLag: duration('maxLag') ?? 0,
    compute: compute && ((input, run) => compute(input as never, run as never)),
    computeMany: definition.computeMany as Task['computeMany'],
    batchSize: definition.batchSize ?? Infinity,
    inspect: undefined,
    decision: undefined,
    economics: definition.economics && { ...definition.economics },
    audit: definition.audit ?? 0,
    same: definition.same as Task['same'],
    ...rules.overrides,
  }
  checkOption(
    task.shared === undefined || !task.versions.dependsOnTenant,
    `The versions of shared task '${name}'`,
    'the same for all tenants: remove perTenant, or remove shared',
  )
  if (!task.builtin) engine.tasks.set(name, task)
  return task
}

function checkShapes(name: string, definition: Definition): void {
  const { versions = {}, varyBy = [], shared, compute, computeMany, batchSize = 1, audit = 0, output } = definition
  const check = (holds: boolean, option: string, expected: string) =>
    checkOption(holds, `${option} of task '${name}'`, expected)
  for (const option of ['compute', 'computeMany', 'normalize', 'same'] as const) {
    check(definition[option] === undefined || typeof definition[option] === 'function', option, 'a function')
  }
  check((compute === undefined) !== (computeMany === undefined), 'compute', 'given, or else computeMany, not both')
  check(
    typeof versions === 'object' && versions !== null && !Array.isArray(versions),
    'versions',
    'an object of named values',
  )
  check(
    Array.isArray(varyBy) && varyBy.every((field) => typeof field === 'string'),
    'varyBy',
    'a list of caller fields',
  )
  check(!varyBy.includes('context'), 'varyBy', "without 'context', which is never keyed")
  check(shared === undefined || (typeof shared === 'string' && shared.trim() !== ''), 'shared', 'the reason, as text')
  check(shared === undefined || !varyBy.includes('tenant'), 'varyBy', "without 'tenant', since the task is shared")
  check(Number.isInteger(batchSize) && batchSize > 0, 'batchSize', 'a whole number above 0')
  check(typeof audit === 'number' && audit >= 0 && audit <= 1, 'audit', 'a share from 0 to 1')
  check(output === undefined || typeof output?.['~standard']?.validate === 'function', 'output', 'a Standard Schema')
  if (definition.economics === undefined) return
  checkOptions(
    definition.economics,
    ['staleRate', 'staleCost', 'overhead', 'usdPerSecond'],
    `economics of task '${name}'`,
  )
  for (const [term, value = 0] of Object.entries(definition.economics)) {
    const most = term === 'staleRate' ? 1 : Number.MAX_VALUE
    check(
      typeof value === 'number' && value >= 0 && value <= most,
      `economics.${term}`,
      most === 1 ? 'from 0 to 1' : '0 or more',
    )
  }
}

function versionsOf(
  engine: Engine,
  name: string,
  definition: Definition,
  rules: LayerRules,
  varyBy: readonly string[],
): DeclaredVersions {
  const { versions = {}, output } = definition
  const need = (version: string, why: string) => {
    if (version in versions) return
    throw new SameworldError('missing_version', `Task '${name}' needs versions.${version}: ${why}.`)
  }
  for (const version of rules.requiredVersions ?? []) need(version, `every ${rules.layer} task names it`)
  if ('model' in versions) {
    for (const version of ['prompt', 'params']) need(version, 'a task that names a model names it too (null for none)')
  }

  const implied: Record<string, unknown> = {}
  if (engine.version !== undefined) implied['cache version'] = engine.version
  if (!rules.builtin && !('code' in versions)) {
    const functions = [definition.compute ?? definition.computeMany, definition.normalize, ...(rules.code ?? [])]
    const sources = functions.filter((given) => given !== undefined).map(String)
    if (sources.some((source) => /\{\s*\[native code\]\s*\}$/.test(source))) {
      need('code', 'a bound or native function has no source text to stand for it')
    }
    implied.code = sources
  }
  if (output) {
    const schemas = jsonSchemasOf(output)
    if (schemas.length === 0) need('schema', 'its output schema cannot be written as JSON Schema')
    else implied['output schema'] = schemas
  }
  return new DeclaredVersions(name, versions, implied, [rules.layer, varyBy, definition.shared !== undefined])
}

/** What the schema takes and what it gives, as far as JSON Schema can say either. */
function jsonSchemasOf(schema: StandardSchemaV1): string[] {
  const { jsonSchema } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>
  return (['input', 'output'] as const).flatMap((side) => {
    try {
      return jsonSchema ? JSON.stringify(jsonSchema[side]({ target: 'draft-2020-12' })) : []
    } catch {
      return []
    }
  })
}

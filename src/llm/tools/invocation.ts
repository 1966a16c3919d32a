/** One call of a tool, and what the rules make of it. */

import type { Engine } from '../../engine/engine.ts'
import type { Run } from '../../engine/run.ts'
import { objectOf } from '../providers/json.ts'
import { namesOf, type ReadRule, type Rules, type ToolCall, unawaited } from './rules.ts'

export type Rule = ReadRule<unknown[], unknown>

export interface Invocation extends ToolCall {
  /** What the rules' functions get. A read is keyed by it. */
  readonly input: unknown[]
  /** All else that a read's answer depends on. */
  readonly keyed?: unknown
  readonly signal?: AbortSignal | undefined
  /** Set when this call of a read cannot be cached. */
  readonly passReason?: string | undefined
  /** Names a write rule that fits no tool, where that could not be checked beforehand. */
  unknownWrite?(): Promise<string | undefined>
  /** Calls the tool. For a read that is being cached, with a copy of `input` and the computation's `run`. */
  invoke(input: unknown[], run?: Run): unknown
}

export const taskNameOf = ({ name }: Rules, tool: string) => `${name}.${tool}`

export function isErrorResult(rules: Rules, result: unknown): boolean {
  const { isError, resultType } = objectOf(result)
  return isError === true || resultType === 'input_required' || Boolean(unawaited(rules.isError?.(result)))
}

export function entitiesOf({ entities = [] }: Rule, input: unknown[]): readonly string[] {
  return namesOf(typeof entities === 'function' ? entities(...input) : entities)
}

export function resultEntitiesOf(
  { resultEntities }: Rule,
  result: unknown,
  input: unknown[],
): readonly string[] | undefined {
  try {
    return resultEntities ? namesOf(resultEntities(result, ...input)) : []
  } catch {
    return undefined
  }
}

export function warnUnnamed(engine: Engine, rules: Rules, tenant: string | undefined, tool: string): void {
  const message =
    `The entities of tool '${tool}' could not be named: its rule threw, or gave something other than names. ` +
    'Such a read is not stored, and such a write invalidates every cached tool.'
  engine.events.warn(tenant, taskNameOf(rules, tool), 'unnamed_entities', message)
}

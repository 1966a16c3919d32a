export type { PrefixCause } from '../../base/provider-events.ts'
export { definePrompt, type Prompt, type PromptDefinition, type PromptParts, type PromptTool } from './builder.ts'
export { type DiagnoseOptions, diagnosePrefix, type PrefixDiagnosis } from './diagnose.ts'
export { prefixRules } from './models.ts'
export {
  createPrefixPlanner,
  defaultPrefixPlanner,
  type PlannerOptions,
  type PlanOptions,
  type PlanReason,
  type PrefixPlan,
  type PrefixPlanner,
  planPrefix,
} from './planner.ts'
export type { PrefixUsage } from './provider-cache.ts'
export type { Lifetime, PrefixRules, PromptApi, RuleOverrides } from './rules.ts'
export {
  createPrefixSimulator,
  type HashedPrompt,
  type MarkerStrategy,
  type PrefixSimulator,
  type SendOptions,
  type SimulatorOptions,
} from './simulator.ts'
export { estimateTokens } from './tokens.ts'

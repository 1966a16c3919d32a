export { type CachedToolsOptions, cachedTools } from './functions.ts'
export { type CachedMcpOptions, cachedMcp } from './mcp.ts'
export type { ReadRule, ToolCall, WriteRule } from './rules.ts'

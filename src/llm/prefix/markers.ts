import { createHash } from 'node:crypto'
import type { Edit } from './edits.ts'
import type { Block, Outline } from './outline.ts'
import type { Placement } from './provider-cache.ts'
import type { PromptRequest } from './request.ts'
import type { ApiRules } from './rules.ts'

/** The edits that put a placement into a request, in the provider's words. */
export function markerEdits({ api, blocks }: Outline, placement: Placement, rules: ApiRules): Edit[] {
  const isAnthropic = api === 'messages'
  const field = isAnthropic ? 'cache_control' : 'prompt_cache_breakpoint'
  const edits = placement.markers.map(({ index, term }): Edit => {
    const { path, value } = (blocks[index] as Block).part
    const ttl = term.ttl === (isAnthropic ? '5m' : '30m') ? {} : { ttl: term.ttl }
    const marker = isAnthropic ? { type: 'ephemeral', ...ttl } : { mode: 'explicit', ...ttl }
    if (typeof value !== 'string') return { path, set: field, to: marker }
    const before = `[{"type":"${api === 'responses' ? 'input_text' : 'text'}","text":`
    const after = `,"${field}":${JSON.stringify(marker)}}]`
    // A bare `input` string is short for one user message.
    const isBareInput = api === 'responses' && path.length === 1
    return { path, around: isBareInput ? [`[{"role":"user","content":${before}`, `${after}}]`] : [before, after] }
  })
  if (rules.provider === 'openai' && !placement.automatic) {
    edits.push({ path: [], set: 'prompt_cache_options', to: { mode: 'explicit' } })
  }
  return edits
}

/** One key for all of a tenant's tasks, so that they can share prefixes. The tenant's name does not go out. */
export function cacheKeyEdits({ body }: PromptRequest, rules: ApiRules, tenant: string | undefined): Edit[] {
  if (rules.provider !== 'openai' || tenant === undefined || body.prompt_cache_key != null) return []
  const digest = createHash('sha256')
    .update(JSON.stringify(['sameworld prefix', tenant]))
    .digest('hex')
  return [{ path: [], set: 'prompt_cache_key', to: `sw-${digest.slice(0, 32)}` }]
}

/** Whether the request's author has already said how it is to be cached. */
export function hasMarkers({ body, blocks }: Outline, rules: ApiRules): boolean {
  const retention = rules.maxMarkers > 0 ? body.prompt_cache_retention : undefined
  return (body.cache_control ?? body.prompt_cache_options ?? retention) != null || blocks.some((block) => block.marker)
}

import { createPrefixSimulator } from '../../llm/prefix/index.ts'
import type { ReadRequest } from '../../llm/providers/index.ts'
import type { JsonObject } from '../../llm/providers/json.ts'
import { providerNamedIn } from '../../llm/providers/routes.ts'
import { bareName, prices } from '../exchange.ts'
import type { PrefixSaving, PrefixUse } from '../report.ts'
import { isHit, type Traffic } from './replay.ts'

const MOST = { requests: 5000, characters: 16 * 1024 * 1024 }

interface Prompt {
  readonly body: JsonObject
  readonly model: string
  readonly inputTokens: number | undefined
}

/** The first prompts of a log, whole: a prefix cache depends on what came just before, so they cannot be thinned. */
export class PromptSample {
  private readonly prompts: Prompt[] = []
  private characters = 0

  /** Gives the prompt's number, or 0 if it is not kept. */
  add({ body, model, route }: ReadRequest, inputTokens: number | undefined, size: number): number {
    if (this.prompts.length >= MOST.requests || this.characters > MOST.characters) return 0
    if (!model || route.api === 'embeddings') return 0
    const asChat = route.api === 'completions' ? { messages: [{ role: 'user', content: body.prompt }] } : body
    this.characters += size
    return this.prompts.push({ body: asChat, model: bareName(model), inputTokens })
  }

  /** With the markers that the planner would add. Without times, no prefix expires. */
  study({ calls }: Traffic, source: Int32Array, timed: boolean): PrefixSaving | null {
    const { prompt } = calls
    if (!prompt) return null
    const places: number[] = []
    for (let at = 0; at < prompt.length; at++) if (prompt[at] !== 0) places.push(at)
    const simulate = (sent: number[]): PrefixUse & { requests: number } => {
      const simulator = createPrefixSimulator({ markers: 'planned' })
      let saving: number | null = 0
      let requests = 0
      for (const at of sent) {
        const { body, model, inputTokens } = this.prompts[(prompt[at] as number) - 1] as Prompt
        const tenant = String(calls.tenant?.[at] ?? 0)
        const usage = simulator.send(body, { model, inputTokens, tenant, time: timed ? (calls.time?.[at] ?? 0) : at })
        if (!usage) continue
        requests++
        const price = prices.inputPrice(providerNamedIn(model), model, usage.inputTokens)
        saving = saving === null || price === undefined ? null : saving + (usage.inputTokens - usage.cost) * price
      }
      const { readTokens, inputTokens } = simulator.total
      return { requests, tokenReuse: readTokens / (inputTokens || 1), saving }
    }
    if (places.length === 0) return null
    const { requests, ...instead } = simulate(places)
    if (requests === 0) return null
    const { tokenReuse, saving } = simulate(places.filter((at) => !isHit(source, at)))
    return { requests, instead, asWell: { tokenReuse, saving } }
  }
}

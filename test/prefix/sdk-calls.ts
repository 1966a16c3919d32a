// Built and planned requests, handed to the real SDKs. `tsc` checks its types, and builder.test.ts runs it.
import Anthropic from '@anthropic-ai/sdk'
import { type Content, GoogleGenAI } from '@google/genai'
import OpenAI from 'openai'
import { createPrefixPlanner, type Prompt } from 'sameworld/prefix'

export async function callEachSdk(prompt: Prompt, baseURL: string): Promise<void> {
  const { plan } = createPrefixPlanner()
  const sender = { tenant: 'acme' }
  const parts = { material: 'Acme pays in euros.', input: 'And order 7?' }
  const openai = new OpenAI({ baseURL, apiKey: 'test' })

  const chat: OpenAI.ChatCompletionMessageParam[] = [
    { role: 'user', content: 'Hi' },
    { role: 'assistant', content: 'Hello' },
  ]
  await openai.chat.completions.create(plan(prompt.chat({ model: 'gpt-5.6', history: chat, ...parts }), sender).request)
  await openai.responses.create(plan(prompt.responses({ model: 'gpt-5.6', ...parts }), sender).request)

  const anthropic = new Anthropic({ baseURL, apiKey: 'test' })
  const built = { ...prompt.anthropic({ model: 'claude-sonnet-4-6', ...parts }), max_tokens: 100 }
  await anthropic.messages.create(plan(built, sender).request)
  await anthropic.messages.create(
    plan({ model: 'claude-opus-5', max_tokens: 100, messages: [{ role: 'user', content: 'Hi' }] }, sender).request,
  )

  const contents: Content[] = [{ role: 'user', parts: [{ text: 'Hi' }] }]
  const google = new GoogleGenAI({ apiKey: 'test', vertexai: false, httpOptions: { baseUrl: baseURL } })
  await google.models.generateContent(
    plan(prompt.gemini({ model: 'gemini-2.5-pro', history: contents, ...parts }), sender).request,
  )
}

/** What the planner writes, in the SDKs' own types. */
export const markers = {
  anthropic: { type: 'ephemeral' } satisfies Anthropic.CacheControlEphemeral,
  openai: { mode: 'explicit' } satisfies OpenAI.Responses.ResponseInputText.PromptCacheBreakpoint,
}

import { fits } from './schema.ts'
import type { Output, Progress, Schemas } from './types.ts'

/** Gathers the pieces of an answer's texts and tool calls, each under its `place`. A tool's name begins a new call. */
export function followOutputs({ outputs }: Progress) {
  const open = new Map<unknown, Output>()
  return (place: unknown, piece: unknown, tool?: string): void => {
    const known = tool === undefined ? open.get(place) : undefined
    const text = typeof piece === 'string' ? piece : ''
    if (known) known.text += text
    else if (tool !== undefined || typeof piece === 'string') {
      const output = { tool, text }
      open.set(place, output)
      outputs.push(output)
    }
  }
}

/** Clients check this after the cache. Were a misfit stored, every retry would fail as the first call did. */
export function fitSchemas(outputs: readonly Output[], { answer, tools }: Schemas, isTrusted = false): boolean {
  const calls = outputs.filter(({ tool }) => tool !== undefined)
  if (calls.length > 0) return calls.every(({ tool, text }) => fits(text.trim() || '{}', tools.get(tool), isTrusted))
  return answer === undefined || outputs.every(({ text }) => fits(text, answer, isTrusted))
}

import { countOf, textOf } from './json.ts'
import type { Progress } from './types.ts'

/** Follows the stop reasons of an answer's choices, which a stream may interleave. */
export function followChoices(progress: Progress, expected: number, allowed: readonly string[]) {
  const open = new Set<number>()
  const stopped = new Set<number>()
  return (index: unknown, stopReason: unknown, hasContent: boolean): void => {
    const choice = countOf(index)
    const reason = textOf(stopReason)
    if (reason) {
      if (!allowed.includes(reason)) progress.flaw ??= 'stopped_early'
      stopped.add(choice)
      open.delete(choice)
    } else if (hasContent || !stopped.has(choice)) open.add(choice)
    progress.finished = open.size === 0 && stopped.size >= expected
  }
}

/** For programs that end without `close()`. Node has `beforeExit` when it runs out of work; Workers never send it. */
const steps = new Set<() => void>()

function runSteps(): void {
  for (const step of [...steps]) step()
}

/** Returns a function that cancels it. One listener serves all caches, and none is left while nothing is due. */
export function beforeExit(step: () => void): () => void {
  if (steps.size === 0) globalThis.process?.on?.('beforeExit', runSteps)
  steps.add(step)
  return () => {
    if (steps.delete(step) && steps.size === 0) globalThis.process?.off?.('beforeExit', runSteps)
  }
}

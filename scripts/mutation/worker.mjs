// Runs tests against one mutant. Time is simulated, so waiting is free, and a test with nothing to wait for has hung.
import { setImmediate as turn } from 'node:timers/promises'
import { parentPort, workerData as testsBegun } from 'node:worker_threads'
import { tests } from './vitest.mjs'

const MOST_TIMERS_FIRED = 5000
const START = Date.UTC(2027, 0, 1)
const STATUS = { passed: 0, failed: 1 }

const timers = new Set()
let elapsed = 0
let strayError

function schedule(action, milliseconds) {
  const timer = { action, at: elapsed + milliseconds }
  timers.add(timer)
  return timer
}

Date.now = () => START + elapsed
performance.now = () => elapsed
globalThis.setTimeout = (action, milliseconds, ...args) =>
  schedule(() => action(...args), Math.max(1, Math.ceil(milliseconds || 0)))
globalThis.setImmediate = (action) => schedule(action, 0)
globalThis.clearTimeout = (timer) => timers.delete(timer)
AbortSignal.timeout = (milliseconds) => {
  const controller = new AbortController()
  schedule(() => controller.abort(new DOMException('', 'TimeoutError')), milliseconds)
  return controller.signal
}
console.warn = () => {}
process.on('uncaughtException', (error) => {
  strayError ??= { error }
})

/** Gives `{ error }` for a failure and `{ hang }` for a hang. */
async function outcomeOf(run) {
  let outcome
  timers.clear()
  strayError = undefined
  Promise.resolve()
    .then(run)
    .then(
      () => ({}),
      (error) => ({ error }),
    )
    .then((ended) => {
      outcome = ended
    })
  for (let fired = 0, calm = 0; ; ) {
    await turn()
    if (outcome || strayError) return strayError ?? outcome
    if (timers.size === 0 && ++calm < 50) continue
    if (timers.size === 0 || ++fired > MOST_TIMERS_FIRED) return { hang: true }
    const next = [...timers].reduce((first, timer) => (timer.at < first.at ? timer : first))
    timers.delete(next)
    elapsed = next.at
    calm = 0
    queueMicrotask(next.action)
  }
}

parentPort.on('message', async ({ mutant, ids = [...tests.keys()], hitLimit }) => {
  const stryker = globalThis.__stryker__
  const isDryRun = mutant === undefined
  const results = []
  Object.assign(stryker, { activeMutant: mutant, hitLimit, hitCount: 0 })
  for (const id of ids) {
    Atomics.add(testsBegun, 0, 1)
    stryker.currentTestId = isDryRun ? id : undefined
    const began = process.hrtime.bigint()
    const outcome = await outcomeOf(tests.get(id))
    if (outcome.hang || stryker.hitCount > hitLimit) return parentPort.postMessage({ hang: `It never ended: ${id}` })
    const failed = 'error' in outcome
    results.push({
      id,
      name: id,
      status: failed ? STATUS.failed : STATUS.passed,
      failureMessage: failed ? String(outcome.error?.message).slice(0, 300) : undefined,
      timeSpentMs: Number(process.hrtime.bigint() - began) / 1e6,
    })
    if (failed && !isDryRun) break
  }
  parentPort.postMessage({ tests: results, mutantCoverage: isDryRun ? stryker.mutantCoverage : undefined })
})

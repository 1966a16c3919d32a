import { setTimeout as pause } from 'node:timers/promises'
import { createCache } from 'sameworld'
import { expect } from 'vitest'
import { until } from '../support/servers/process.ts'

const ROWS = Array.from({ length: 48 }, (_, n) => ({ tenant: `tenant${n % 6}`, id: n }))
const anyRow = () => ROWS[Math.floor(Math.random() * ROWS.length)]

/**
 * Readers in two caches and a writer, at work until `stop`. A value is wrong when it is another row's, or older than
 * the last change whose invalidation had been acknowledged when its call began.
 */
export function startTraffic(open: () => any, { padding = 0 } = {}) {
  const versions = ROWS.map(() => 0)
  const acknowledged = ROWS.map(() => 0)
  const counts = { hit: 0, miss: 0, joined: 0, bypass: 0, acknowledged: 0, rejected: 0 }
  const faults: unknown[] = []
  let running = true

  const caches = [open(), open()].map((store) => createCache({ store, authorize: () => true }))
  const tasks = caches.map((cache) =>
    cache.derived('row', {
      versions: { code: 1 },
      compute({ id }: any, run) {
        run.dependsOn(`row:${id}`)
        return { tenant: run.caller.tenant, id, version: versions[id], padding: 'x'.repeat(padding) }
      },
    }),
  )

  async function read(task) {
    const { tenant, id } = anyRow()
    const oldestAllowed = acknowledged[id]
    const { value, cache } = await task.lookup({ tenant }, { id })
    counts[cache]++
    if (value.tenant !== tenant || value.id !== id || value.version < oldestAllowed) {
      faults.push({ tenant, id, oldestAllowed, got: { ...value, padding: undefined }, cache })
    }
  }

  async function write() {
    const { tenant, id } = anyRow()
    const version = ++versions[id]
    try {
      await caches[0].invalidate({ tenant }, { entity: `row:${id}` })
      acknowledged[id] = version
      counts.acknowledged++
    } catch (error: any) {
      if (error.code !== 'store_unavailable') throw error
      counts.rejected++
    }
  }

  const workers = [write, ...[...tasks, ...tasks, ...tasks].map((task) => () => read(task))].map((step) => {
    const worker = { steps: 0, done: Promise.resolve() }
    worker.done = (async () => {
      for (; running; worker.steps++, await pause(1)) await step().catch((error) => faults.push(error))
    })()
    return worker
  })

  /** Waits until each count has grown by this much, and every worker has finished calls begun from now on. */
  async function sees(more: Partial<typeof counts>) {
    const [before, steps] = [{ ...counts }, workers.map((worker) => worker.steps)]
    const grown = () => Object.entries(more).every(([name, by]) => counts[name] >= before[name] + by)
    await until(`the traffic shows ${JSON.stringify(more)}`, grown)
    await until('no call hangs', () => workers.every((worker, index) => worker.steps > steps[index] + 1))
    expect(faults.slice(0, 3)).toEqual([])
  }

  return {
    sees,
    healthy: () => sees({ hit: 300, acknowledged: 60 }),
    outage: () => sees({ bypass: 30, rejected: 3 }),
    async stop() {
      running = false
      await Promise.all(workers.map((worker) => worker.done))
      await Promise.all(caches.map((cache) => cache.close()))
      expect(faults.slice(0, 3)).toEqual([])
    },
  }
}

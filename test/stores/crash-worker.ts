// The other processes of crash.test.ts. The writer prints what was acknowledged; the checker looks for it.
import assert from 'node:assert'
import { readdirSync, readFileSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { createCache, local, memory } from 'sameworld'
import { disk } from 'sameworld/disk'

const [role, dir, argument] = process.argv.slice(2)
const say = (value) => writeSync(1, `${JSON.stringify(value)}\n`)
const contentOf = (id: string) => `artifact ${id} `.repeat(1500)

function open(store) {
  const cache = createCache({ store })
  const order = cache.derived('order', {
    versions: { code: 1 },
    compute(id: string, run) {
      run.dependsOn(`order:${id}`)
      return `${id} `.repeat(400)
    },
  })
  const decide = cache.decision('decide', {
    versions: { code: 1 },
    live: () => ({ policy: 1, environment: null, approval: null }),
    compute: (id: string) => ({ id }),
    recheck: () => true,
  })
  return { cache, order, decide }
}

const roles = {
  /** Writes until it is killed, or until each kind of write has failed several times. */
  async writer() {
    const store = disk(dir)
    const { cache, order, decide } = open(store)
    const writes = {
      async invalidation(id) {
        await order(local, id)
        await cache.invalidate(local, { entity: `order:${id}` })
        return id
      },
      async entry(id) {
        assert.ok(await store.entries.set('raw', id, { bytes: () => Buffer.from(id), size: 9, cost: 1 }))
        return id
      },
      artifact: async (id) => ({ id, ref: await cache.raw.put(local, contentOf(id)) }),
      async decision(id) {
        const { state, provenance } = await decide.lookup(local, id)
        if (state !== 'found') throw Object.assign(new Error('refused'), { code: 'store_unavailable' })
        return provenance.id
      },
      async erasure(id) {
        await store.authority.create('churn', `secret ${id}.`)
        await store.authority.rewrap('churn', `secret ${id}.`, `secret ${id}. rewrapped`)
        await store.authority.reset('churn')
        return id
      },
    }
    await Promise.all(
      Object.entries(writes).map(async ([kind, write]) => {
        for (let step = 0, failures = 0; failures < 5; step++) {
          try {
            say({ kind, acknowledged: await write(`${process.pid}-${argument}-${kind}-${step}`) })
          } catch (error) {
            say({ kind, failed: error.code ?? String(error) })
            failures++
          }
          await new Promise(setImmediate)
          // These two reuse their pages, and might go on for ever.
          if (kind === 'erasure' && step > 300) return
        }
      }),
    )
  },

  async checker() {
    const store = disk(dir, { create: false })
    const { cache, order } = open(store)
    const decisions = new Set((await cache.ledger(local, { limit: 1e6 })).map(({ id }) => id))
    const keys = readdirSync(join(dir, 'keys')).map((name) => readFileSync(join(dir, 'keys', name), 'utf8'))
    const kept = {
      invalidation: async (id) => (await order.explain(local, id)).cache !== 'hit',
      entry: (id) => Buffer.from(store.entries.get('raw', id) ?? []).toString() === id,
      artifact: async ({ id, ref }) => Buffer.from(await cache.raw.get(local, ref)).toString() === contentOf(id),
      decision: (id) => decisions.has(id),
      erasure: (id) => !keys.some((key) => key.includes(`secret ${id}.`)),
    }
    for (const line of JSON.parse(readFileSync(argument, 'utf8'))) {
      if (line.acknowledged && !(await kept[line.kind](line.acknowledged))) say(line)
    }
    // Throws if a clock is left without its key.
    await store.authority.secret('churn')
    await cache.close()
  },

  /** Writes ten times the budget in entries that never expire, and prints how the heap grew. */
  async grower() {
    const maxBytes = Number(argument)
    const cache = createCache({
      store: dir === 'memory' ? memory({ maxBytes }) : disk(dir, { maxBytes }),
      authorize: () => true,
    })
    const task = cache.derived('grow', {
      versions: {},
      compute: ({ size }) => Buffer.alloc(size, 'text ').toString(),
    })
    const heap = () => {
      gc()
      const { heapUsed, arrayBuffers } = process.memoryUsage()
      return heapUsed + arrayBuffers
    }
    const before = heap()
    for (let written = 0, id = 0; written < 10 * maxBytes; ) {
      const calls = Array.from({ length: 50 }, () => {
        const size = Math.round(100 * 500 ** ((++id * 0.618034) % 1))
        written += size
        return task({ tenant: `t${id % 7}` }, { id, size })
      })
      await Promise.all(calls)
    }
    await new Promise((resolve) => setTimeout(resolve))
    heap()
    say(heap() - before)
    await cache.close()
  },
}

await roles[role]()

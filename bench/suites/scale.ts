// Whether invalidating, explaining and starting to list slow down as a disk store grows.
// Usage: tsx bench/suites/scale.ts [entries]. A million take about two minutes and 2.5 GB in the temporary directory.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createCache, local, type Store } from 'sameworld'
import { disk } from 'sameworld/disk'
import { createCache as createSourceCache, engineOf } from '../../src/cache.ts'
import { ENTRY_PREFIX } from '../../src/engine/shelf.ts'
import { Vault } from '../../src/engine/vault.ts'
import { type Measurement, measure, report } from '../harness.ts'

const COMPUTED = 1000
const SIZES = [Number(process.argv[2] ?? 1_000_000), COMPUTED]
const BATCH = 2000

function open(store: Store, prompt = 1) {
  const cache = createCache({ store })
  const task = cache.derived('answer', {
    versions: { prompt, code: 1 },
    compute(n: number, run) {
      run.dependsOn(`order:${n}`)
      return `answer ${n}`
    },
  })
  return { cache, task }
}

/** A thousand entries are computed. Computing the rest would take several times as long, so they are copies under other keys. */
async function fill(dir: string, size: number): Promise<void> {
  const store = disk(dir, { maxBytes: '16GB' })
  const { cache, task } = open(store)
  const results = await Promise.all(Array.from({ length: COMPUTED }, (_, n) => task.lookup(local, n)))
  const original = results[0]?.key as string
  const engine = engineOf(createSourceCache({ store }))
  const { scope, key } = (await Vault.open(engine, engine.scopes.of(local.tenant))) as Vault
  const sealed = (await store.entries.get(scope.id, ENTRY_PREFIX + original)) as Uint8Array
  const plain = key.open(ENTRY_PREFIX + original, sealed).toString('latin1')
  function copy(n: number) {
    const spread = Math.floor(((n + 0.5) / size) * 2 ** 48)
      .toString(16)
      .padStart(12, '0')
    const ownKey = spread + original.slice(spread.length)
    const bytes = key.seal(ENTRY_PREFIX + ownKey, Buffer.from(plain.replaceAll(original, ownKey), 'latin1'))
    return store.entries.set(scope.id, ENTRY_PREFIX + ownKey, { bytes: () => bytes, size: bytes.length, cost: 1e-6 })
  }
  for (let from = COMPUTED; from < size; from += BATCH) {
    await Promise.all(Array.from({ length: Math.min(BATCH, size - from) }, (_, n) => copy(from + n)))
  }
  const { entries } = await cache.stats(local)
  if (entries.count !== size) throw new Error(`The store holds ${entries.count} of ${size} entries`)
  await cache.close()
}

async function subjectOf(dir: string, size: number) {
  await fill(dir, size)
  const store = disk(dir, { create: false })
  const { cache, task } = open(store)
  const reworded = open(store, 2).task
  const inputAt = (index: number) => index % COMPUTED
  const inputs = Array.from({ length: COMPUTED }, (_, index) => index)
  const reasons = await Promise.all(inputs.map(async (input) => (await reworded.explain(local, input)).reason))
  if (reasons.some((reason) => reason !== 'version_changed')) throw new Error('The entries are not as expected')
  const stored = await Promise.all(inputs.map(async (input) => (await task.lookup(local, input)).key as string))
  await cache.invalidate(local, { entity: inputs.map((input) => `order:${input}`) })
  const reader = open(store).task
  const jobs: Record<string, (index: number) => Promise<unknown>> = {
    'invalidate an entity': (index) => cache.invalidate(local, { entity: `order:${inputAt(index)}` }),
    'explain: prompt changed': (index) => reworded.explain(local, inputAt(index)),
    'explain: invalidated': (index) => reader.explain(local, inputAt(index)),
    'explain by key': (index) => cache.admin.entry({ all: true }, stored[inputAt(index)] as string),
    'list the first 50': async () => {
      for await (const _ of cache.admin.entries({ all: true }, { limit: 50 }));
    },
    'invalidate the task': () => cache.invalidate(local, { task: 'answer' }),
  }
  return { name: `${size.toLocaleString('en-US')} entries`, jobs, close: cache.close }
}

const root = mkdtempSync(join(tmpdir(), 'sameworld-scale-'))
try {
  const subjects = []
  for (const [index, size] of SIZES.entries()) subjects.push(await subjectOf(join(root, String(index)), size))
  const measurements: Measurement[] = []
  for (const name of Object.keys(subjects[0]?.jobs ?? {})) {
    const contenders = subjects.map((subject) => ({ name: subject.name, run: (n: number) => subject.jobs[name]?.(n) }))
    measurements.push(await measure({ name, input: (index) => index, contenders, batch: 5, rounds: 31, target: 0.67 }))
  }
  report('A large disk store beside a small one', measurements)
  for (const { close } of subjects) await close()
} finally {
  rmSync(root, { recursive: true, force: true })
}

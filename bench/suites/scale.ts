// Whether invalidating, explaining and starting to list slow down as a disk store grows.
// Usage: tsx bench/suites/scale.ts [entries]. A million take a few minutes and about 4 GB in the temporary directory.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createCache, local, type Store } from 'sameworld'
import { disk } from 'sameworld/disk'
import { type Measurement, measure, report } from '../harness.ts'

const SIZES = [Number(process.argv[2] ?? 1_000_000), 1000]
const BATCH = 5000
const SAMPLED = 500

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

async function fill(dir: string, size: number): Promise<void> {
  const store = disk(dir, { maxBytes: '16GB' })
  // Nobody else is writing, so the filling does without leases.
  const { cache, task } = open({ ...store, entries: { ...store.entries, visibility: 'eventual' } })
  for (let from = 0; from < size; from += BATCH) {
    await Promise.all(Array.from({ length: Math.min(BATCH, size - from) }, (_, n) => task(local, from + n)))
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
  /** Spread over the whole store. */
  const inputAt = (index: number) => (index % SAMPLED) * Math.floor(size / SAMPLED)
  const inputs = Array.from({ length: SAMPLED }, (_, index) => inputAt(index))
  const reasons = await Promise.all(inputs.map(async (input) => (await reworded.explain(local, input)).reason))
  if (reasons.some((reason) => reason !== 'version_changed')) throw new Error('The entries are not as expected')
  const stored = await Promise.all(inputs.map(async (input) => (await task.lookup(local, input)).key as string))
  await cache.invalidate(local, { entity: inputs.map((input) => `order:${input}`) })
  const reader = open(store).task
  const jobs: Record<string, (index: number) => Promise<unknown>> = {
    'invalidate an entity': (index) => cache.invalidate(local, { entity: `order:${inputAt(index)}` }),
    'explain: prompt changed': (index) => reworded.explain(local, inputAt(index)),
    'explain: invalidated': (index) => reader.explain(local, inputAt(index)),
    'explain by key': (index) => cache.admin.entry({ all: true }, stored[index % SAMPLED] as string),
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
    measurements.push(await measure({ name, input: (index) => index, contenders, batch: 5, rounds: 15, target: 0.67 }))
  }
  report('A large disk store beside a small one', measurements)
  for (const { close } of subjects) await close()
} finally {
  rmSync(root, { recursive: true, force: true })
}

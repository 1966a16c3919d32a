// How the cost of one input, or one level, changes when a batch or a chain of nested tasks is ten times as long.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type Cache, createCache, local, memory } from 'sameworld'
import { disk } from 'sameworld/disk'
import { type Measurement, measure, report } from '../harness.ts'

/** Gives a function that computes `length` new results, numbered from `first`. */
type Shape = (cache: Cache) => (first: number, length: number) => Promise<unknown>

function batch(naming: 'each input' | 'the group'): Shape {
  return (cache) => {
    const embed = cache.derived(naming, {
      computeMany(ids: number[], run) {
        for (const [index, id] of ids.entries()) {
          if (naming === 'each input') run.inputDependsOn(index, `document:${id}`)
          else run.dependsOn(`document:${id}`)
        }
        return ids
      },
    })
    return (first, length) =>
      embed.many(
        local,
        Array.from({ length }, (_, index) => first + index),
      )
  }
}

const chain: Shape = (cache) => {
  const turn = cache.derived('turn', {
    async compute({ id, left }: { id: number; left: number }, run): Promise<number> {
      run.dependsOn(`turn:${id}`)
      return left > 1 ? 1 + (await turn(run, { id: id + 1, left: left - 1 })) : 1
    },
  })
  return (id, left) => turn(local, { id, left })
}

const root = mkdtempSync(join(tmpdir(), 'sameworld-bench-'))
const stores = { 'memory()': () => memory(), 'disk()': () => disk(mkdtempSync(join(root, 'store-'))) }
const results: Measurement[] = []

for (const [label, shape, long] of [
  ['batch of 2,000, an entity for each input', batch('each input'), 2000],
  ['batch of 2,000, all entities for the group', batch('the group'), 2000],
  ['chain of 200 nested tasks', chain, 200],
] as const) {
  for (const [where, store] of Object.entries(stores)) {
    const cache = createCache({ store: store() })
    const compute = shape(cache)
    const inTenths = async (first: number) => {
      for (let part = 0; part < 10; part++) await compute(first + (part * long) / 10, long / 10)
    }
    const contenders = [
      { name: 'whole', run: (first: number) => compute(first, long) },
      { name: 'in ten parts', run: inTenths },
    ]
    let made = 0
    results.push(
      await measure({ name: `${label}, ${where}`, input: () => long * made++, contenders, batch: 1, rounds: 3 }),
    )
    await cache.close()
  }
}

report('Growth: a ratio of 1 is linear, and 0.1 quadratic', results)
rmSync(root, { recursive: true })

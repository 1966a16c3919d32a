import { fileURLToPath } from 'node:url'
import { buildSync } from 'esbuild'
import { Miniflare } from 'miniflare'
import { memory } from 'sameworld'
import { storeConformance } from 'sameworld/testing'
import { expect, onTestFinished, test } from 'vitest'
import { all } from './disk-support.ts'

const turn = () => new Promise(setImmediate)
const once = (known: Map<string, any>, key: string, read) => (known.has(key) ? known : known.set(key, read())).get(key)

/** Each fault: the role, words from the case that must catch it, and the methods that replace a sound store's. */
const FAULTS: Record<string, [role: string, caughtBy: string, replace: (sound: any) => object]> = {
  'entries are stored as text': [
    'entries',
    'bytes come back exactly',
    (sound) => ({
      get: (scope, name) => sound.get(scope, name) && Buffer.from(Buffer.from(sound.get(scope, name)).toString()),
    }),
  ],
  'a read gives the stored bytes themselves': [
    'entries',
    'not shared with the store',
    (sound, known = new Map()) => ({ get: (scope, name) => once(known, scope + name, () => sound.get(scope, name)) }),
  ],
  'scope and name are joined with nothing between': [
    'artifacts',
    'scopes are apart',
    (sound) => ({
      put: (scope, name, bytes) => sound.put('x', scope + name, bytes),
      get: (scope, name) => sound.get('x', scope + name),
      list: undefined,
    }),
  ],
  'put checks, then writes': [
    'artifacts',
    'of racing writes exactly one wins',
    (sound) => ({
      async put(scope, name, bytes) {
        if (sound.get(scope, name)) return false
        await turn()
        sound.delete(scope, name)
        return sound.put(scope, name, bytes)
      },
    }),
  ],
  'a list ends with its first page': [
    'artifacts',
    'a long list is whole',
    (sound) => ({
      async *list(scope, prefix) {
        yield* (await all(sound.list(scope, prefix))).slice(0, 1000)
      },
    }),
  ],
  'create checks, then writes': [
    'authority',
    'of racing creates',
    (sound) => ({
      async create(scope, secret) {
        if (sound.secret(scope)) return false
        await turn()
        return sound.create(scope, secret) || true
      },
    }),
  ],
  'a reading in flight is shared with later callers': [
    'authority',
    'every mark acknowledged before it began',
    (sound, flights = new Map()) => ({
      clock: (scope, names) =>
        once(flights, scope, async () => {
          const clock = sound.clock(scope, names)
          await turn()
          flights.delete(scope)
          return clock
        }),
    }),
  ],
  'head and marks are read apart': [
    'authority',
    'never sees half a mark',
    (sound) => ({
      async clock(scope, names) {
        const { marks } = sound.clock(scope, names)
        await turn()
        return { ...sound.clock(scope, []), marks }
      },
    }),
  ],
  'floors are read before the marks': [
    'authority',
    'a prune without its floor',
    (sound) => ({
      async clock(scope, names) {
        const { floors } = sound.clock(scope, [])
        await turn()
        return { ...sound.clock(scope, names), floors }
      },
    }),
  ],
  'unlessAt ignores the epoch': [
    'authority',
    'both epoch and revision',
    (sound) => ({
      clock: (scope, names, at) => sound.clock(scope, names, at && { ...at, epoch: sound.secret(scope).epoch }),
    }),
  ],
  'the epoch comes back after a reset': [
    'authority',
    'the epoch never comes back',
    (sound) => ({
      clock: (scope, names) => sound.secret(scope) && { ...sound.clock(scope, names), epoch: scope },
      secret: (scope) => sound.secret(scope) && { ...sound.secret(scope), epoch: scope },
    }),
  ],
  'swap creates a clock': [
    'authority',
    'swap is refused until there is a clock',
    (sound) => ({ swap: (scope, ...rest) => [sound.create(scope, 'secret'), sound.swap(scope, ...rest)][1] }),
  ],
  'swap compares, then writes': [
    'authority',
    'of racing swaps',
    (sound) => ({
      async swap(scope, name, expected, next) {
        if (!sound.swap(scope, name, expected, expected)) return false
        await turn()
        return sound.swap(scope, name, sound.get(scope, name), next)
      },
    }),
  ],
  'records never expire': [
    'authority',
    'missing after its lifetime',
    (sound) => ({ swap: (scope, name, expected, next) => sound.swap(scope, name, expected, next) }),
  ],
  'records are listed in the order of a locale': [
    'authority',
    'in ascending order',
    (sound) => ({
      async *list(scope, prefix) {
        const { compare } = new Intl.Collator('en', { ignorePunctuation: true })
        yield* (await all(sound.list(scope, prefix))).sort((a, b) => compare(a.name, b.name))
      },
    }),
  ],
}

test.each(Object.entries(FAULTS))('the suite fails a store where %s', async (_, [role, caughtBy, replace]) => {
  const open = () => {
    const sound = memory()[role]
    return { [role]: { ...sound, ...replace(sound) } }
  }
  const { run } = storeConformance(open, { roles: [role] }).find(({ name }) => name.includes(caughtBy))
  await expect(run()).rejects.toMatchObject({ code: 'ERR_ASSERTION' })
})

test('an entry store may lack list, and may be late only if it says so', async () => {
  const late = (visibility) => () => {
    const { entries } = memory()
    const set = (...write) => Boolean(setTimeout(() => entries.set(...write), 5))
    return { entries: { name: 'late', visibility, get: entries.get, delete: entries.delete, set } }
  }
  await Promise.all(storeConformance(late('eventual')).map(({ run }) => run()))
  const { run } = storeConformance(late('immediate')).find(({ name }) => name.includes('a later write replaces'))
  await expect(run()).rejects.toMatchObject({ code: 'ERR_ASSERTION' })
})

test('a store with no role, or without one that was asked for, does not pass', async () => {
  await expect(storeConformance(() => ({}))[0].run()).rejects.toThrow(/open\(\) must give/)
  const [first] = storeConformance(() => ({ entries: memory().entries }), { roles: ['authority'] })
  await expect(first.run()).rejects.toThrow(/no authority/)
  for (const options of [{ role: [] }, { roles: ['entry'] }, { settlesWithin: '5' }]) {
    expect(() => storeConformance(memory, options)).toThrow(expect.objectContaining({ code: 'invalid_option' }))
  }
})

test('memory() passes the suite inside workerd', async () => {
  const contents = `
    import { memory } from './stores/memory/index.ts'
    import { storeConformance } from './testing/index.ts'
    export default {
      async fetch() {
        const cases = storeConformance(() => memory())
        return Response.json(await Promise.all(cases.map(({ name, run }) => run().then(() => 'passed', (error) => name + error))))
      },
    }`
  const stdin = { contents, resolveDir: fileURLToPath(new URL('../../src', import.meta.url)) }
  const [{ text }] = buildSync({ stdin, bundle: true, format: 'esm', external: ['node:*'], write: false }).outputFiles
  const compatibility = { compatibilityDate: '2025-09-01', compatibilityFlags: ['nodejs_compat'] }
  const worker = new Miniflare({ modules: true, script: text, cf: false, host: '127.0.0.1', ...compatibility })
  onTestFinished(() => worker.dispose())
  const outcomes = await (await worker.dispatchFetch('http://localhost/')).json()
  expect(outcomes).toEqual(storeConformance(memory).map(() => 'passed'))
})

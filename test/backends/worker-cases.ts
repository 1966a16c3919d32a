// The cases that run inside workerd. Node imports this for their names only.
import assert from 'node:assert/strict'
import { cacheApi, cloudflare, durableObjects, kv, r2 } from 'sameworld/cloudflare'
import { storeConformance } from 'sameworld/testing'
import { decode, encode } from '../../src/stores/cloudflare/wire.ts'
import { promiseCases } from '../promises/index.ts'

/** As KV is far from where a write was made: the first answer for a name, even "nothing", is given twice more. */
function stale(entries) {
  const remembered = new Map()
  return {
    ...entries,
    async get(scope, name) {
      const old = remembered.get(`${scope}:${name}`)
      if (old && old.repeats-- > 0) return old.bytes
      const bytes = await entries.get(scope, name)
      remembered.set(`${scope}:${name}`, { bytes, repeats: 2 })
      return bytes
    },
  }
}

const BYTES = Uint8Array.of(1)
const write = (bytes, lifetime?) => ({ bytes: () => bytes, size: bytes.length, cost: 1, lifetime })

const limits = (env) => ({
  async 'an alarm frees expired records'() {
    const authority = durableObjects(env.AUTHORITY)
    await authority.create('alarmed', 'secret')
    await authority.swap('alarmed', 'kept', undefined, BYTES)
    await authority.swap('alarmed', 'brief', undefined, BYTES, { lifetime: 1 })
    while (await authority.get('alarmed', 'brief'));
    const response = await env.AUTHORITY.getByName('sameworld:alarmed').fetch('https://sameworld.invalid/')
    const { alarm, left } = await response.json()
    assert.equal(typeof alarm, 'number')
    assert.deepEqual(left, [{ name: 'kept' }])
  },

  async 'an object does nothing for code of another format, and such code refuses the reply'() {
    const withFormat = (text, format) => encode({ ...(decode(text) as any), format })
    const skewed = durableObjects({
      idFromName: (name) => name,
      get: (name) => ({
        async fetch(url, { method, body }) {
          const reply = await env.AUTHORITY.getByName(name).fetch(url, { method, body: withFormat(body, 0) })
          return new Response(withFormat(await reply.text(), 2))
        },
      }),
    })
    const authority = durableObjects(env.AUTHORITY)
    await authority.create('skewed', 'secret')
    await assert.rejects(async () => skewed.mark('skewed', ['a']), { code: 'store_format' })
    assert.equal((await authority.clock('skewed', []))?.revision, 0)
  },

  async 'an R2 object of a newer format is refused'() {
    await env.ARTIFACTS.put('sameworld/newer/_a', BYTES, { customMetadata: { 'sameworld-format': '2' } })
    await assert.rejects(async () => r2(env.ARTIFACTS).get('newer', 'a'), { code: 'store_format' })
  },

  async 'KV takes any lifetime, and declines a value past its limit'() {
    const entries = kv(env.ENTRIES)
    for (const lifetime of [1, 1e15]) assert.equal(await entries.set('s', 'a', write(BYTES, lifetime)), true)
    assert.equal(await entries.set('s', 'b', write(new Uint8Array(25 * 2 ** 20 + 1))), false)
  },
})

export function workerCases(env) {
  const preset = () =>
    cloudflare({ authority: env.AUTHORITY, entries: env.ENTRIES, artifacts: env.ARTIFACTS, deadline: '10s' })
  return {
    'conformance of KV, R2 and Durable Objects': storeConformance(preset, { shared: true }),
    'conformance of the Cache API': storeConformance(() => ({ entries: cacheApi() }), {
      roles: ['entries'],
      shared: true,
    }),
    limits: Object.entries(limits(env)).map(([name, run]) => ({ name, run })),
    'promises on KV, R2 and Durable Objects': promiseCases(preset),
    'promises on the Cache API': promiseCases(() => ({ ...preset(), entries: cacheApi() })),
    'promises on stale KV': promiseCases(() => ({ ...preset(), entries: stale(preset().entries) })),
  }
}

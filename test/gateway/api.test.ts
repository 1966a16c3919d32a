import { expect, it } from 'vitest'
import { OPERATIONS } from '../../src/gateway/api/index.ts'
import { chat, HIT } from '../fetch/support.ts'
import { CHAT, OPERATOR, setUp } from './support.ts'

it('answers every route as its OpenAPI document says, and to a bearer only', async () => {
  const { ask, api } = await setUp()
  const key = (await ask()).response.headers.get('sameworld-key')
  const { tenant } = await api('me', 'sk-first')
  const { paths } = await api('openapi.json', '')
  const bodies = { '/invalidate': { entity: 'x' }, '/explain': { path: CHAT, body: chat() } }
  const queries = { '/site': `?tenant=${tenant}&task=openai.chat`, '/explain': `?tenant=${tenant}` }
  expect(Object.keys(paths)).toHaveLength(OPERATIONS.length)
  for (const { path, reply } of OPERATIONS) {
    const asked = path.slice(1).replace(/:\w+/, key) + (queries[path] ?? '')
    const { code, ...given } = await api(asked, OPERATOR, bodies[path])
    expect([code, reply.safeParse(given).error], path).toEqual([200, undefined])
    expect((await api(asked, '', bodies[path])).code).toBe(401)
  }
})

it('lets a key explain and invalidate for its own tenant alone', async () => {
  const { ask, api } = await setUp()
  const headers = { 'sameworld-entities': 'order:42' }
  const key = (await ask(chat(), { headers })).response.headers.get('sameworld-key')
  await ask(chat(), { headers, key: 'sk-second' })
  const explain = async () => (await api('explain', 'sk-first', { path: CHAT, headers, body: chat() })).explanations
  expect(await explain()).toMatchObject([{ cache: 'hit', key }])
  await api('invalidate', 'sk-first', { entity: 'order:42' })
  expect(await explain()).toMatchObject([{ cache: 'miss', reason: 'invalidated' }])
  expect((await ask(chat(), { headers, key: 'sk-second' })).status).toBe(HIT)

  const { tenant } = await api('me', 'sk-first')
  for (const path of ['tenants', `stats?tenant=${tenant}`, 'entries?shared=true']) {
    expect((await api(path, 'sk-second')).code).toBe(403)
  }
  expect((await api(`invalidate?tenant=${tenant}`, 'sk-second', { all: true })).code).toBe(403)
  expect((await api(`entries/${key}`, 'sk-second')).code).toBe(404)
  expect((await api('stats', 'sk-second')).totals.calls).toBe(2)
  expect((await api('stats')).windows.reduce((sum, { calls }) => sum + calls, 0)).toBe(3)
  const metrics = (key) => ask('', { path: '/metrics', method: 'GET', body: undefined, key })
  expect((await metrics('sk-first')).code).toBe(401)
  expect((await metrics(OPERATOR)).text).toContain(tenant)
})

it('pages entries and the ledger, and bounds what it shows', async () => {
  const { cache, api } = await setUp()
  const value = { big: 1n, map: new Map([[1, Uint8Array.of(255)]]), long: 'x'.repeat(1e6) }
  const task = cache.derived('t', { compute: (n: number) => (n < 0 ? Promise.reject(new Error('no')) : value) })
  for (let n = -7; n < 7; n++) await task({ tenant: `t${n % 2}` }, n).catch(() => {})
  for (const list of ['entries', 'ledger']) {
    const ids: string[] = []
    for (let cursor = ''; cursor !== null; ) {
      const { items, next } = await api(`${list}?limit=3${cursor && `&cursor=${cursor}`}`)
      ids.push(...items.map(({ id }) => id))
      cursor = next
    }
    expect([ids.length, new Set(ids).size]).toEqual([7, 7])
  }
  const entry = await api(`entries/${(await api('entries')).items[0].key}`)
  expect(entry.value).toMatchObject({
    big: { $type: 'BigInt', value: '1' },
    map: { $type: 'Map', value: [[1, { value: '/w==' }]] },
    long: { $type: 'String' },
  })
  expect(JSON.stringify(entry).length).toBeLessThan(300_000)
})

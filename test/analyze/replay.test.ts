import { LRUCache } from 'lru-cache'
import { createCache, memory } from 'sameworld'
import { cachedFetch } from 'sameworld/fetch'
import * as normalize from 'sameworld/normalize'
import { describe, expect, test } from 'vitest'
import { seeded } from './random.ts'
import { at, log, report, START, site, times } from './support.ts'

const random = seeded(11)
const pick = (items) => items[Math.floor(random() * items.length)]
const popular = (among: number) => Math.floor(among * random() ** 3)

describe('the predicted hit rate is what the real cache achieves', () => {
  const spell = [
    (q) => q,
    (q) => q,
    (q) => ` ${q}`,
    (q) => q.toUpperCase(),
    (q) => q.replace(' ', '  '),
    (q) => q.normalize('NFD'),
  ]
  const records = times(1200, (index) => {
    const query = pick(spell)(`café 한글 ${popular(120)}`)
    return {
      time: at(index * 7),
      tenant: pick(['a', 'b', 'c']),
      task: pick(['search', 'answer']),
      input: pick([
        { query, top: 5 },
        { top: 5, query },
        { query, top: '5' },
      ]),
      status: random() < 0.1 ? 500 : 200,
    }
  })

  async function achieved(options, served = records) {
    let now = START
    let computed = 0
    const cache = createCache({ store: memory({ now: () => now }), authorize: () => true })
    const compute = (_, run) => {
      computed++
      if (run.context.status !== 200) throw new Error('upstream')
      return 'answer'
    }
    const tasks = {
      search: cache.derived('search', { ...options, compute }),
      answer: cache.derived('answer', { ...options, compute }),
    }
    for (const { time, tenant, task, input, status } of served) {
      now = Date.parse(time)
      await tasks[task]({ tenant, context: { status } }, input).catch((error) => expect(error.message).toBe('upstream'))
    }
    await cache.close()
    return (served.length - computed) / served.length
  }

  test('by tenant, shared and with lifetimes, though the log is out of order', async () => {
    const path = log(
      records
        .map((record) => [random(), record] as const)
        .sort(([a], [b]) => a - b)
        .map(([, record]) => record),
    )
    const predicted = await report(path, '--lifetimes', '70s,1h', '--ttl', '1h')
    expect(predicted.hitRate).toBe(await achieved({}))
    expect(predicted.sharedHitRate).toBe(
      await achieved(
        {},
        records.map((record) => ({ ...record, tenant: 'one' })),
      ),
    )
    const withLifetimes = [await achieved({ ttl: '70s' }), await achieved({ ttl: '1h' })]
    expect(predicted.byLifetime.map(({ hitRate }) => hitRate)).toEqual(withLifetimes)
    for (const each of predicted.sites) expect(each.economics.hitRate.value).toBe(each.byLifetime[1].hitRate)
  })

  test('with each normaliser', async () => {
    const served = records.filter(({ task, status }) => task === 'search' && status === 200)
    const { hitRate, normalization } = await site(log(served))
    const { unicode, lowerCase, collapseWhitespace, trim, pipe } = normalize
    const all = { ...normalize, all: pipe(unicode, lowerCase, collapseWhitespace, trim) }
    expect(normalization.gains).toHaveLength(5)
    for (const { name, gain } of normalization.gains) {
      expect(gain).toBeGreaterThan(0)
      expect(hitRate + gain).toBeCloseTo(await achieved({ normalize: all[name] }, served), 10)
    }
  })

  const chat = (index) => ({
    tenant: pick(['a', 'b']),
    url: 'https://api.openai.com/v1/chat/completions',
    body: {
      model: 'gpt-4o-mini',
      messages: [{ role: 'user', content: `question ${popular(25)}` }],
      ...pick([{}, {}, { user: `u${index}` }, { temperature: 0.8 }, { web_search_options: {} }, { unheard_of: 1 }]),
    },
    response: {
      id: `chatcmpl-${index}`,
      choices: [
        { index: 0, message: { role: 'assistant', content: 'Yes' }, finish_reason: pick(['stop', 'stop', 'length']) },
      ],
    },
  })

  async function replayed(exchanges, options, answer) {
    const cache = createCache({ authorize: () => true })
    for (const exchange of exchanges) {
      const fetch = async (_, init) => Response.json(answer(exchange, await new Response(init.body).json()))
      const send = cachedFetch(cache, { ...options, caller: { tenant: exchange.tenant }, fetch })
      await (await send(exchange.url, { method: 'POST', body: JSON.stringify(exchange.body) })).text()
    }
    await cache.close()
  }

  test.each([true, false])('through cachedFetch, with cacheVariety %s', async (cacheVariety) => {
    const exchanges = times(300, chat)
    let sent = 0
    await replayed(exchanges, { cacheVariety }, ({ response }) => ++sent && response)
    const { hits, variety, passedThrough } = await site(log(exchanges))
    expect(Math.min(variety.hits, passedThrough.hosted_tool)).toBeGreaterThan(0)
    expect(cacheVariety ? hits : hits - variety.hits).toBe(300 - sent)
  })

  test('for embeddings, which are cached by input', async () => {
    const exchanges = times(150, () => ({
      tenant: 'a',
      url: 'https://api.openai.com/v1/embeddings',
      body: {
        model: 'text-embedding-3-small',
        input: pick([`text ${popular(90)}`, times(4, () => `text ${popular(90)}`)]),
      },
    }))
    let sent = 0
    await replayed(exchanges, {}, (_, { input }) => {
      const data = [input].flat().map((_, index) => ({ index, embedding: [0.5] }))
      sent += data.length
      return { object: 'list', data }
    })
    const { requests, hits } = await report(log(exchanges))
    expect(requests).toBe(exchanges.flatMap(({ body }) => body.input).length)
    expect(requests - hits).toBe(sent)
  })
})

test('the capacity curve is that of a plain LRU over all call sites', async () => {
  const records = times(5000, () => ({ task: pick(['x', 'y']), tenant: pick(['a', 'b']), prompt: `p${popular(400)}` }))
  const plain = (max: number) => {
    const lru = new LRUCache({ max })
    return (
      records.filter((record) => lru.get(JSON.stringify(record)) ?? !lru.set(JSON.stringify(record), true)).length /
      5000
    )
  }
  const { byCapacity } = await report(log(records), '--capacities', '1,2,17,300,5000')
  expect(byCapacity).toEqual([1, 2, 17, 300, 5000].map((capacity) => ({ capacity, hitRate: plain(capacity) })))
})

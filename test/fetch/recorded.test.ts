import { describe, expect, it, vi } from 'vitest'
import { eventsOf, exchanges, FLAWS, isStream, PASSES, seeded, splitAtRandom } from '../providers/exchanges.ts'
import { needsData } from '../support/needs.ts'
import { HIT, setUp } from './support.ts'

describe.runIf(needsData('exchanges', 'recorded exchanges through cachedFetch'))('every recorded exchange', () => {
  const optionsOf = ({ id, request }: any) => ({
    path: request.path,
    headers: { ...request.headers, 'sameworld-task': id },
  })

  it('gives the recorded bytes twice, as a hit or with the reason why not', async () => {
    vi.spyOn(console, 'warn').mockImplementation(() => {})
    const { upstream, ask, cache } = await setUp()
    const random = seeded(1)
    let hits = 0
    for (const row of exchanges()) {
      const { id, request, response } = row
      const before = upstream.calls.length
      upstream.respond = () => ({ ...response, body: splitAtRandom(Buffer.from(response.body), random) })
      const [first, second] = [await ask(request.body, optionsOf(row)), await ask(request.body, optionsOf(row))]
      for (const sent of [first, second]) {
        expect(sent.text, id).toBe(response.body)
        expect(sent.response.status, id).toBe(response.status)
        expect(sent.response.headers.get('content-type'), id).toBe(response.headers['content-type'])
      }
      expect(upstream.calls[before].text, id).toBe(request.body)

      const reason = PASSES.get(id) ?? (response.status === 200 ? FLAWS.get(id) : 'upstream_error')
      expect(upstream.calls.length - before, id).toBe(reason ? 2 : 1)
      if (reason === undefined) {
        expect(second.status, id).toBe(HIT)
        hits++
      } else if (isStream(row) && !PASSES.has(id)) {
        // A stream's headers leave before its flaw is known, so the ledger has it.
        const records = await cache.ledger({ tenant: 'acme' }, { task: id })
        expect(
          records.map((record) => record.source),
          id,
        ).toEqual([reason, reason])
      } else expect(second.status, id).toMatch(RegExp(`; fwd=.*; detail=${reason}$`))
    }
    expect(hits).toBeGreaterThan(120)
  })

  it('is never stored short when its stream is cut at any event and split at random bytes', async () => {
    const random = seeded(2)
    let served = ''
    // No socket here: there are thousands of cuts.
    const fetch = async () =>
      new Response((ReadableStream as any).from(splitAtRandom(Buffer.from(served), random, 3)), {
        headers: { 'content-type': 'text/event-stream' },
      })
    const { ask } = await setUp({ fetch, cacheVariety: true })
    for (const row of exchanges().filter(isStream)) {
      const events = eventsOf(row.response.body)
      // A request that passes through is not stored however it ends.
      const step = (PASSES.get(row.id) ?? 'variety') === 'variety' ? 1 : 50
      for (let kept = 0; kept <= events.length; kept += step) {
        served = events.slice(0, kept).join('')
        const { status, text } = await ask(row.request.body, optionsOf(row))
        if (status === HIT || text !== served) expect.fail(`${row.id} was stored with under ${kept} events`)
      }
    }
  })
})

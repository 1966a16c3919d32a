import { Hono } from 'hono'
import { createCache } from 'sameworld'
import { createGateway } from 'sameworld/gateway'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { listen } from '../../src/gateway/node.ts'
import { gate } from '../admin/shop.ts'
import { answer, json, startUpstream } from '../support/upstream.ts'
import { goTo, launch, needsChromium, openTab, overflowOf, press, region, rowsOf, settled } from './browser.ts'
import { expectClosedToOtherOrigins } from './other-origin.ts'
import { ask, desk, HOSTILE, stampedPrompt, storeHostile, upstreamsAt } from './traffic.ts'

const operatorToken = 'sameworld-operator-token'
const LOOPBACK = { port: 0, host: '127.0.0.1' }
const globex = { tenant: 'globex' }
/** A dollar for the mock's 100 tokens in. */
const prices = { 'gpt-4o': { input: 10_000, cacheRead: 5000, output: 0 } }

describe.runIf(needsChromium('the dashboard behind a gateway'))('the dashboard behind a gateway', () => {
  let browser, upstream, world, tokens, decision, hostile, manual

  async function start(options = {}, mount = (gateway) => gateway) {
    const cache = createCache({ authorize: () => true, ...options })
    const gateway = createGateway(cache, {
      operatorToken,
      upstreams: upstreamsAt(upstream.url, 'held'),
      rules: { prices },
    })
    const server = await listen(mount(gateway), LOOPBACK)
    const tokenOf = async (tenant) => (await gateway.tokens.create(tenant)).token
    return { cache, gateway, tokenOf, url: server.url, close: () => server.close(0).then(cache.close) }
  }

  async function open(token = operatorToken, { url = world.url, ...options } = {}) {
    const { page, problems } = await openTab(browser, token ? `${url}/#token=${token}` : url, options)
    onTestFinished(async () => {
      await page.context().close()
      expect(problems).toEqual([])
    })
    return page
  }

  beforeAll(async () => {
    ;[browser, upstream] = await Promise.all([launch(), startUpstream()])
    world = await start()
    const { url, cache, tokenOf } = world
    tokens = { acme: await tokenOf('acme'), globex: await tokenOf('globex'), initech: await tokenOf('initech') }
    for (let call = 0; call < 40; call++) await ask(url, tokens.acme, 'support', `question ${call % 10}`)
    for (let call = 0; call < 4; call++) await ask(url, tokens.globex, 'globex-secret', 'why', { model: 'home-made' })
    const usage = { prompt_tokens: 3000, completion_tokens: 1, prompt_tokens_details: { cached_tokens: 0 } }
    const replyWith = (usage) => (call) => json({ ...JSON.parse(answer(call).body as string), usage })
    for (let nth = 0; nth < 6; nth++) {
      upstream.next(replyWith(usage))
      await ask(url, tokens.initech, 'stamped', 'why', { system: stampedPrompt(nth) })
    }
    upstream.next(replyWith({ ...usage, prompt_tokens_details: { cached_tokens: 1000 } }))
    await ask(url, tokens.initech, 'steady', 'why')
    const tasks = desk(cache)
    const hooli = { tenant: 'hooli' }
    decision = await tasks.refund.lookup(hooli, { order: 41, terms: await tasks.termsOf(hooli) })
    await tasks.track.lookup(hooli, 'parcel')
    manual = await tasks.index.lookup(hooli, { pages: 300 })
    hostile = await storeHostile(cache)
  })

  afterAll(() => Promise.all([browser.close(), world.close(), upstream.close()]))

  it('takes the token out of the link, keeps it over a reload, and forgets it on signing out', async () => {
    const page = await open()
    expect(page.url()).toBe(`${world.url}/#/`)
    await page.reload()
    await page.getByRole('heading', { name: 'Overview' }).waitFor()
    expect(await page.context().cookies()).toEqual([])
    await press(page, 'button', 'Sign out')
    await page.reload()
    for (const wrong of ['sameworld-wrong', 'ключ']) {
      await page.getByLabel('Token').fill(wrong)
      await press(page, 'button', 'Sign in')
      expect(await page.getByRole('alert').innerText()).toMatch(/unknown, expired or revoked/)
    }
    await page.getByLabel('Token').fill(` ${tokens.acme} `)
    await press(page, 'button', 'Sign in')
    expect(await page.locator('.who').innerText()).toMatch(/acme/)
  })

  it('signs out a token that is revoked', async () => {
    const { token, id } = await world.gateway.tokens.create('acme')
    const page = await open(token)
    await world.gateway.tokens.revoke(id)
    await press(page, 'link', 'Entries')
    expect(await page.getByRole('alert').innerText()).toMatch(/revoked/)
  })

  it('shows what was saved, with prefix savings apart and unpriced calls not as free', async () => {
    const page = await open()
    const figure = (name) => region(page, name).locator('.figure').innerText()
    await goTo(page, '#/?tenant=acme')
    expect([await figure('Money saved'), await figure('Hit rate')]).toEqual(['$30.00', '75%'])
    expect(await region(page, 'Why calls missed').innerText()).toMatch(/First time asked\s+10\s/)
    expect(await page.locator('canvas').count()).toBe(2)
    await region(page, 'Money, running total').getByRole('img').press('Home')
    expect(await region(page, 'Money, running total').innerText()).toMatch(/Saved\s*\$0\.00/)
    await goTo(page, '#/?tenant=initech')
    expect([await figure('Money saved'), await figure('Prefix savings')]).toEqual(['$0.00', '$5.00'])
    await goTo(page, '#/?tenant=globex')
    expect(await figure('Money saved')).toBe('Unknown')
    expect(await rowsOf(page)).toEqual([['globex-secret', '4', '75%', 'Unpriced', 'Unpriced', 'Not enough data']])
    expect(await page.locator('main').innerText()).not.toContain('$')
  })

  it('works the verdict out again as s and L move', async () => {
    const page = await open(tokens.acme)
    await press(page, 'link', 'support')
    const verdict = () => page.locator('.verdict').innerText()
    const [s, L] = [page.getByLabel('Share of hits that are stale'), page.getByLabel('Cost of one stale answer')]
    expect(await verdict()).toMatch(/^Not enough data.*s and L are unknown/s)
    await s.fill('10')
    await L.fill('2')
    // 1,000 × 0.75 × ($1 − 0.1 × $2)
    expect(await verdict()).toMatch(/^Cache.*\$600\.00/s)
    await page.getByRole('slider', { name: 'Stale cost' }).press('End')
    expect(await L.inputValue()).toBe('1000')
    expect(await verdict()).toMatch(/^Do not cache/)
    await s.fill('101')
    expect(await region(page, 'Is it worth caching?').innerText()).toContain('Give a number from 0 to 100')
    await press(page, 'button', 'Reset')
    expect([await s.inputValue(), await verdict()]).toEqual(['', expect.stringMatching(/^Not enough data/)])
  })

  it("shows a provider's stored reply as it was sent", async () => {
    const page = await open(tokens.globex)
    await press(page, 'link', 'Entries')
    await press(page, 'link', 'globex-secret')
    const reply = JSON.parse(await region(page, 'The provider’s reply').locator('pre').innerText())
    expect(reply.choices[0].message.content).toBe('answer 11')
  })

  it('says what breaks a prefix', async () => {
    const page = await open(tokens.initech)
    await press(page, 'link', 'stamped')
    expect(await region(page, 'Prefix diagnoses').innerText()).toMatch(/Timestamp in messages/)
  })

  it('pages and filters entries, in the tenant that the operator picks', async () => {
    const page = await open()
    await press(page, 'link', 'Entries')
    await press(page, 'button', 'All tenants')
    await page.getByLabel('Find a tenant').fill('hoo')
    await page.keyboard.press('Enter')
    await page.getByRole('button', { name: 'Tenant hooli' }).waitFor()
    await settled(page)
    expect(await rowsOf(page)).toHaveLength(50)
    await press(page, 'button', 'Show more')
    await page.getByText('100 shown').waitFor()
    await page.getByLabel('Layer').selectOption('decision')
    await page.getByText('1 shown', { exact: true }).waitFor()
    expect((await rowsOf(page))[0].slice(0, 3)).toEqual(['approve-refund', decision.key.slice(0, 12), 'Decision'])
    await page.getByLabel('Key').fill('not a key')
    await page.keyboard.press('Enter')
    await page.getByText('No entry fits').waitFor()
  })

  it('shows decisions and failed runs in the ledger, each with what it rested on', async () => {
    const page = await open()
    await goTo(page, '#/ledger?tenant=hooli')
    const rows = await rowsOf(page)
    expect(rows.map((row) => [row[0], row.at(-1)]).sort()).toEqual([
      ['approve-refund', 'Complete'],
      ['track-parcel', 'Partial'],
    ])
    await press(page, 'link', 'approve-refund')
    expect(await region(page, 'Decision').innerText()).toContain('approve: true')
    expect(await region(page, 'Policy, environment and approval').innerText()).toContain('refunds-v7')
    expect((await page.locator('.node b').allInnerTexts()).sort()).toEqual([
      'approve-refund',
      'exchange-rates',
      'find-terms',
      'summarize-order',
      'terms.md',
      '{ticket: 7041}',
    ])
    await page.locator('.node', { hasText: 'summarize-order' }).click()
    await press(page, 'link', 'Open its entry')
    expect(await region(page, 'Manifest').innerText()).toMatch(/large-1.*order:41/s)
  })

  it('folds a lineage of hundreds, unfolds it, and finds a step in it', async () => {
    const page = await open()
    await goTo(page, `#/entry?owner=hooli&key=${manual.key}`)
    const titles = () => page.locator('.node b').allInnerTexts()
    expect(await titles()).toEqual(['index-manual', 'embed', 'embed', 'embed', '297 more'])
    await press(page, 'button', /^297 more/)
    expect((await titles()).slice(23)).toEqual(['embed', '277 more'])
    await page.getByLabel('Find a step').fill('page: 288')
    expect(await page.locator('.node small').allInnerTexts()).toEqual(['{pages: 300}', '{page: 288}'])
  })

  it('shows a tenant nothing of another, whatever the address says', async () => {
    const page = await open(tokens.acme)
    expect(await page.locator('#tenant').count()).toBe(0)
    const text = () => page.locator('main').innerText()
    for (const hash of ['#/', '#/sites', '#/entries', '#/ledger']) {
      await goTo(page, hash)
      expect(await text()).not.toMatch(/globex|hooli|initech|approve-refund|exchange-rates/)
    }
    const others = ['#/?tenant=globex', '#/entries?shared=true', `#/entry?owner=hooli&key=${decision.key}`]
    for (const hash of [...others, `#/run?owner=hooli&id=${decision.provenance.id}`]) {
      await goTo(page, hash)
      expect(await text()).toContain("needs the operator's token")
    }
    await goTo(page, others[0])
    await press(page, 'link', 'Call sites')
    expect((await rowsOf(page)).map(([task]) => task)).toEqual(['support'])
    await goTo(page, `#/entry?owner=acme&key=${decision.key}`)
    expect(await text()).toMatch(/^Not found/)
  })

  it.each([1280, 375])('keeps stored text as text, and within a screen of %i px', async (width) => {
    const page = await open(operatorToken, { viewport: { width, height: 800 } })
    const shown = HOSTILE.replace('\u202e', '\\u202e')
    const owned = (params) => new URLSearchParams({ tenant: HOSTILE, owner: HOSTILE, ...params })
    const pages = [
      ...['', 'sites', 'entries', 'ledger'].map((name) => `#/${name}?${owned({})}`),
      '#/ledger',
      `#/site?${owned({ task: HOSTILE })}`,
      `#/run?${owned({ id: hostile.provenance.id })}`,
      `#/entry?${owned({ key: hostile.key })}`,
    ]
    for (const hash of pages) {
      await goTo(page, hash)
      const text = await page.locator('main').textContent()
      expect([hash, text.includes(shown), text.includes('\u202e'), await overflowOf(page)]).toEqual([
        hash,
        true,
        false,
        0,
      ])
      expect(await page.locator('img, main script').count()).toBe(0)
    }
    expect(await region(page, 'Input').textContent()).toMatch(/W… \(\d+,\d+ more\)$/)
    for (const node of await page.locator('.node').all()) await node.click()
    await press(page, 'button', 'Invalidate…')
    expect(await page.getByRole('dialog').textContent()).toContain(shown)
    expect(await page.evaluate('window.ran')).toBeUndefined()
  })

  it('invalidates by keyboard alone, and only once that is confirmed', async () => {
    const token = await world.tokenOf('keys')
    const isHit = async () => (await ask(world.url, token, 'typed', 'why')).status.includes('hit')
    await isHit()
    const page = await open(token)
    const focused = () => page.evaluate(() => document.activeElement.textContent)
    async function tabTo(text, key = 'Tab') {
      for (let stops = 0; (await focused()) !== text; stops++) {
        expect(stops).toBeLessThan(25)
        await page.keyboard.press(key)
      }
      const outlined = (element) => element && getComputedStyle(element).outlineStyle !== 'none'
      const ring = page.locator(':focus, tr:focus-within').first()
      expect(await ring.evaluate(outlined)).toBe(true)
      await page.keyboard.press('Enter')
      await settled(page)
    }
    await tabTo('Entries', 'Shift+Tab')
    await tabTo('typed')
    await tabTo('Invalidate…')
    expect(await focused()).toBe('Cancel')
    await page.keyboard.press('Escape')
    expect([await focused(), await isHit()]).toEqual(['Invalidate…', true])
    await tabTo('Invalidate…')
    await tabTo('Invalidate')
    await region(page, 'What changed').getByText('its key was invalidated').waitFor()
    expect(await isHit()).toBe(false)
    expect((await ask(world.url, tokens.acme, 'support', 'question 1')).status).toContain('hit')
  })

  it('moves through a lineage with the arrow keys', async () => {
    const page = await open()
    await goTo(page, `#/entry?owner=hooli&key=${decision.key}`)
    await page.locator('.node').first().focus()
    const chosen = []
    for (const key of ['ArrowRight', 'ArrowDown', 'ArrowRight', 'ArrowRight', 'ArrowLeft', 'Home']) {
      await page.keyboard.press(key)
      chosen.push(await page.locator('.node:focus b').innerText())
    }
    expect(chosen.join()).toBe('exchange-rates,summarize-order,find-terms,terms.md,find-terms,approve-refund')
  })

  it('follows the system into dark, until the reader chooses', async () => {
    const page = await open(tokens.acme, { colorScheme: 'dark' })
    const red = () =>
      page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)))
    expect(await red()).toBeLessThan(50)
    await press(page, 'button', 'Switch between light and dark')
    await page.reload()
    expect(await red()).toBeGreaterThan(200)
  })

  it('shows that it is loading, then a failure, and tries again', async () => {
    const page = await open(tokens.acme)
    const held = gate()
    await page.route('**/api/sites*', (route) => held.opened.then(() => route.abort()), { times: 1 })
    await page.getByRole('link', { name: 'Call sites' }).click()
    await page.getByRole('status', { name: 'Loading' }).waitFor()
    held.open()
    expect(await page.getByRole('alert').innerText()).toContain('The server cannot be reached')
    await press(page, 'button', 'Try again')
    expect((await rowsOf(page))[0][0]).toBe('support')
  })

  it('under a path prefix, shows an empty store how to start, and fills in at the first call', async () => {
    const fresh = await start({ mode: 'observe' }, (gateway) => new Hono().mount('/tools/cache', gateway.fetch))
    onTestFinished(fresh.close)
    const url = `${fresh.url}/tools/cache`
    const page = await open('', { url })
    await page.getByLabel('Token').fill(operatorToken)
    await press(page, 'button', 'Sign in')
    expect(await page.locator('pre').innerText()).toContain(`curl -i ${url}/openai/v1/chat/completions`)
    await press(page, 'button', 'anthropic')
    expect(await page.locator('pre').innerText()).toContain('x-api-key: $SAMEWORLD_TOKEN')
    const token = await fresh.tokenOf('acme')
    for (const _ of [1, 2]) await ask(url, token, 'first', 'why')
    await region(page, 'Money saved').waitFor()
    await press(page, 'button', 'Refresh')
    expect(await page.locator('main').innerText()).toContain('1 would have hit, saving $1.00')
  })

  it("lets another origin's page neither read nor change anything", async () => {
    await desk(world.cache).stock(globex, 'sku')
    await expectClosedToOtherOrigins(await open(), world.url, operatorToken)
    expect((await desk(world.cache).stock.lookup(globex, 'sku')).cache).toBe('hit')
  })
})

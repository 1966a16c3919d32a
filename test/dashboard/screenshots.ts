// Photographs every page, in light, dark and narrow, over two days of simulated traffic.
// Usage: npx tsx test/dashboard/screenshots.ts FOLDER. FOLDER/readme.png is docs/dashboard.png.
import { join } from 'node:path'
import { memory } from 'sameworld'
import { createGateway } from 'sameworld/gateway'
import { realHost } from '../../src/base/host.ts'
import { createCacheOn, engineOf } from '../../src/cache.ts'
import { flushMeter } from '../../src/economics/live.ts'
import { listen } from '../../src/gateway/node.ts'
import { HOUR, seeded } from '../economics/world.ts'
import { json, startUpstream } from '../support/upstream.ts'
import { goTo, launch, settled } from './browser.ts'
import { ask, desk, stampedPrompt, storeHostile, upstreamsAt } from './traffic.ts'

const [folder = '.'] = process.argv.slice(2)
const operatorToken = 'sameworld-operator-token'
const HOURS = 44
const random = seeded(7)
const popular = (among: number) => Math.floor(among * random() ** 3)

let time = Date.now() - HOURS * HOUR
const wait = (milliseconds: number) => {
  time += milliseconds
}
const host = { ...realHost, now: () => time, elapsed: () => time + performance.now() }
const cache = createCacheOn(host, { store: memory({ now: host.now }), authorize: () => true })
const upstream = await startUpstream(({ body }) => {
  wait(1800)
  const cached_tokens = body.messages[0].content.startsWith('It is') ? 0 : 9216
  const usage = { prompt_tokens: 12_000, completion_tokens: 400, prompt_tokens_details: { cached_tokens } }
  const message = { role: 'assistant', content: 'Hold the button for ten seconds.' }
  return json({ model: body.model, choices: [{ index: 0, message, finish_reason: 'stop' }], usage })
})
const gateway = createGateway(cache, { operatorToken, upstreams: upstreamsAt(upstream.url, 'held') })
const server = await listen(gateway, { port: 0, host: '127.0.0.1' })
const browser = await launch()

const LOOKS = {
  light: { viewport: { width: 1280, height: 800 } },
  dark: { viewport: { width: 1280, height: 800 }, colorScheme: 'dark' },
  narrow: { viewport: { width: 375, height: 740 } },
} as const

async function photograph(pages: Record<string, string | ((page: any) => Promise<unknown>)>) {
  for (const [look, options] of Object.entries(LOOKS)) {
    const page = await browser.newPage(options)
    page.on('pageerror', console.error)
    await page.goto(`${server.url}/#token=${operatorToken}`)
    await settled(page)
    for (const [name, step] of Object.entries(pages)) {
      await (typeof step === 'string' ? goTo(page, step) : step(page).then(() => settled(page)))
      await page.screenshot({ path: join(folder, `${name}-${look}.png`), fullPage: typeof step === 'string' })
    }
    await page.close()
  }
}

await photograph({ empty: '#/', 'empty-ledger': '#/ledger' })

const tasks = desk(cache, wait)
const [acme, globex] = [{ tenant: 'acme' }, { tenant: 'globex' }]
const { token } = await gateway.tokens.create('acme')
const [terms, globexTerms] = [await tasks.termsOf(acme), await tasks.termsOf(globex)]
for (let hour = HOURS; hour > 0; hour--) {
  time = Date.now() - hour * HOUR
  if (hour === 16) await cache.invalidate(acme, { task: 'summarize-order' })
  for (let call = 0; call < 60 + 30 * Math.sin(hour / 4); call++) {
    await tasks.summarize(acme, { order: popular(700), terms })
    if (call % 2 === 0) await tasks.summarize(globex, { order: popular(300), terms: globexTerms })
    if (call % 3 === 0) await tasks.stock(acme, `sku-${popular(60)}`)
    if (call % 3 === 0) await ask(server.url, token, 'support-chat', `Question ${popular(250)}`)
    if (call % 40 === 0) await tasks.refund(acme, { order: popular(40), terms })
  }
  await flushMeter(engineOf(cache))
}
time = Date.now()
const readme = await browser.newPage({ viewport: { width: 1280, height: 1080 } })
await readme.goto(`${server.url}/#token=${operatorToken}`)
await settled(readme)
await readme.screenshot({ path: join(folder, 'readme.png') })

for (let nth = 0; nth < 8; nth++) await ask(server.url, token, 'support-chat', 'Why?', { system: stampedPrompt(nth) })
const decision = await tasks.refund.lookup(acme, { order: 1042, terms })
await cache.invalidate(acme, { entity: 'order:1042' })
await tasks.track.lookup(acme, 'parcel 9')
const manual = await tasks.index.lookup(acme, { pages: 300 })
const chat = await ask(server.url, token, 'support-chat', 'Question 0')
const hostile = await storeHostile(cache)
const click = (name: string) => (page: any) => page.getByRole('button', { name }).click()

await photograph({
  overview: '#/',
  sites: '#/sites',
  site: '#/site?owner=acme&task=summarize-order',
  'site-prefix': '#/site?owner=acme&task=support-chat',
  'site-unpriced': '#/site?owner=acme&task=embed',
  entries: '#/entries',
  'entry-chat': `#/entry?owner=acme&key=${chat.key}`,
  'entry-large': `#/entry?owner=acme&key=${manual.key}`,
  'entry-hostile': `#/entry?${new URLSearchParams({ owner: hostile.provenance.owner.tenant, key: hostile.key })}`,
  entry: `#/entry?owner=acme&key=${decision.key}`,
  step: (page) =>
    page
      .locator('.node')
      .nth(2)
      .click()
      .then(() => page.locator('aside').scrollIntoViewIfNeeded()),
  invalidate: click('Invalidate…'),
  ledger: '#/ledger',
  run: `#/run?owner=acme&id=${decision.provenance.id}`,
  missing: `#/entry?owner=acme&key=${'0'.repeat(64)}`,
  tenants: click('All tenants'),
  'sign-in': (page) => page.keyboard.press('Escape').then(() => click('Sign out')(page)),
})

await Promise.all([browser.close(), server.close(0), upstream.close()])
await cache.close()

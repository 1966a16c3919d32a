import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { createCache } from 'sameworld'
import { disk } from 'sameworld/disk'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { scratch } from '../admin/shop.ts'
import { goTo, launch, needsChromium, openTab, press, region, rowsOf } from './browser.ts'
import { expectClosedToOtherOrigins } from './other-origin.ts'
import { desk } from './traffic.ts'

const root = fileURLToPath(new URL('../..', import.meta.url))
const [acme, globex] = [{ tenant: 'acme' }, { tenant: 'globex' }]
const masterKey = 'k'.repeat(32)

function ui(...flags: string[]) {
  const env = { ...process.env, SAMEWORLD_OPERATOR_TOKEN: undefined, SAMEWORLD_MASTER_KEY: masterKey }
  const command = ['--import', 'tsx', 'src/cli/main.ts', 'ui', '--port', '0', ...flags]
  const child = spawn(process.execPath, command, { cwd: root, env })
  const ended = Promise.all([once(child, 'close'), text(child.stderr)]).then(([[code], stderr]) => ({ code, stderr }))
  function stop() {
    child.kill('SIGINT')
    return ended
  }
  onTestFinished(async () => void (await stop()))
  const printed = once(child.stdout, 'data').then(([line]) => /http\S+/.exec(String(line))[0])
  const link = () => Promise.race([printed, ended.then(({ stderr }) => Promise.reject(new Error(stderr)))])
  return { link, ended, stop }
}

async function written(dir: string, write: (tasks: ReturnType<typeof desk>, cache: any) => Promise<any>) {
  const cache = createCache({ store: disk(dir), masterKey, authorize: () => true })
  return write(desk(cache), cache).finally(cache.close)
}

it('refuses a directory with no store, and a wrong master key, before it listens', async () => {
  const dir = scratch()
  await written(join(dir, 'store'), (tasks) => tasks.stock(acme, 'sku'))
  writeFileSync(join(dir, 'key'), 'w'.repeat(32))
  const [missing, locked] = await Promise.all([
    ui('--dir', join(dir, 'nothing')).ended,
    ui('--dir', join(dir, 'store'), '--master-key-file', join(dir, 'key')).ended,
  ])
  expect([missing.code > 0, missing.stderr]).toEqual([true, expect.stringContaining('nothing')])
  expect([locked.code > 0, locked.stderr]).toEqual([true, expect.stringMatching(/master key/i)])
})

describe.runIf(needsChromium('sameworld ui'))('sameworld ui', () => {
  let browser
  beforeAll(async () => {
    browser = await launch()
  })
  afterAll(() => browser.close())

  it('shows what the library writes to disk, and invalidates it for the library', async () => {
    const dir = scratch()
    await written(dir, (_, cache) => cache.admin.stats())
    const server = ui('--dir', dir)
    const link = await server.link()
    const { page, problems } = await openTab(browser, link)
    expect(await page.locator('pre').innerText()).toContain("import { disk } from 'sameworld/disk'")

    const { inputs, old } = await written(dir, async (tasks) => {
      const [ours, theirs] = [await tasks.termsOf(acme), await tasks.termsOf(globex)]
      const inputs = { acme: { order: 41, terms: ours }, globex: { order: 41, terms: theirs } }
      for (const _ of [1, 2, 3]) await tasks.refund(acme, inputs.acme)
      await tasks.summarize(globex, inputs.globex)
      const old = await tasks.summarize.lookup(globex, { ...inputs.globex, order: 7 })
      await tasks.summarizer('A new prompt.')(globex, { ...inputs.globex, order: 7 })
      return { inputs, old }
    })
    // Two hits on a decision of $0.02 over a summary of $0.045, and the searches under them.
    await region(page, 'Money saved').waitFor()
    await press(page, 'button', 'Refresh')
    expect(await region(page, 'Money saved').innerText()).toContain('$0.13')
    await press(page, 'link', 'Call sites')
    await press(page, 'link', 'approve-refund')
    expect(await region(page, 'Hit rate').innerText()).toContain('2 of 3')
    await goTo(page, `#/entry?owner=globex&key=${old.key}`)
    expect(await region(page, 'What changed').innerText()).toContain('prompt changed')

    await expectClosedToOtherOrigins(page, new URL(link).origin, link.split('=')[1])

    await press(page, 'link', 'Ledger')
    expect((await rowsOf(page)).map((row) => row.slice(0, 2))).toEqual([['approve-refund', 'acme']])
    await press(page, 'link', 'approve-refund')
    await press(page, 'link', 'Its entry')
    expect(await page.locator('.node').count()).toBe(6)
    await press(page, 'button', 'Invalidate…')
    await page.getByLabel('depends on order:41').check()
    await press(page, 'button', 'Invalidate')
    await region(page, 'What changed').getByText('order:41 was invalidated').waitFor()
    const next = await written(dir, ({ summarize }) =>
      Promise.all([summarize.lookup(acme, inputs.acme), summarize.lookup(globex, inputs.globex)]),
    )
    expect(next.map(({ cache }) => cache)).toEqual(['miss', 'hit'])
    expect(problems).toEqual([])
    expect(await server.stop()).toEqual({ code: 0, stderr: '' })
  })
})

import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core'
import { needs } from '../support/needs.ts'

const executablePath = (process.env.PATH ?? '')
  .split(delimiter)
  .map((folder) => join(folder, 'chromium'))
  .find(existsSync)

export const needsChromium = (suite: string) => needs(executablePath, suite, 'put `chromium` on the PATH')

const QUIET = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((what) => `--disable-${what}`)

export const launch = () => chromium.launch({ executablePath, args: [...QUIET, '--no-first-run'] })

/** Resolves once the page has drawn all that it asked for. */
export async function settled(page: Page) {
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(resolve)))
  await page.waitForFunction(
    () => document.querySelector('main') && !document.querySelector('.skeleton, .plot:not(:has(canvas))'),
  )
}

export async function goTo(page: Page, hash: string) {
  await page.evaluate((to) => {
    if (location.hash === to) return
    location.hash = to
    return new Promise((resolve) => addEventListener('hashchange', () => resolve(null), { once: true }))
  }, hash)
  await settled(page)
}

/** A tab at `link`. `problems` gathers script errors, breaches of the page's policy, and requests to other origins. */
export async function openTab(browser: Browser, link: string, options: BrowserContextOptions = {}) {
  const page = await (await browser.newContext(options)).newPage()
  const problems: string[] = []
  page.setDefaultTimeout(20_000)
  page.on('pageerror', (error) => problems.push(error.message))
  page.on(
    'console',
    (message) => /Content.Security.Policy|Trusted/.test(message.text()) && problems.push(message.text()),
  )
  page.on(
    'request',
    (request) => new URL(request.url()).origin !== new URL(link).origin && problems.push(request.url()),
  )
  await page.goto(link)
  await settled(page)
  return { page, problems }
}

export const region = (page: Page, name: string) => page.getByRole('region', { name, exact: true })

/** A table's rows as their cells' text. */
export const rowsOf = (page: Page) =>
  page.$$eval('tbody tr', (rows) =>
    rows.map((row) => [...row.children].map((cell: any) => (cell.querySelector('a') ?? cell).textContent)),
  )

export async function press(page: Page, role: 'link' | 'button', name: string | RegExp) {
  await page.getByRole(role, { name, exact: true }).first().click()
  await settled(page)
}

export const overflowOf = (page: Page) =>
  page.evaluate(() => Math.max(0, document.documentElement.scrollWidth - document.documentElement.clientWidth))

import type { Page } from 'playwright-core'
import { expect, onTestFinished } from 'vitest'
import { listen } from '../../src/gateway/node.ts'

/**
 * Serves a blank page on another loopback port, opens it beside the signed-in tab, and has it ask for data and for
 * an invalidation in each way that a browser allows. The caller checks that its entries still hit.
 */
export async function expectClosedToOtherOrigins(signedIn: Page, url: string, token: string) {
  const blank = () => new Response('<!doctype html><body>', { headers: { 'content-type': 'text/html' } })
  const other = await listen({ fetch: blank }, { port: 0, host: '127.0.0.1' })
  onTestFinished(() => other.close(0))
  const page = await signedIn.context().newPage()
  await page.goto(other.url)

  const outcomes = await page.evaluate(
    async ({ url, token }) => {
      const headers = { authorization: `Bearer ${token}` }
      const everything = { method: 'POST', body: '{"all":true}' }
      const requests: [string, RequestInit][] = [
        ['', {}],
        ['api/entries', {}],
        ['api/entries', { headers }],
        ['api/invalidate', { ...everything, headers }],
        ['api/invalidate', { ...everything, mode: 'no-cors', credentials: 'include' }],
      ]
      const read = ([path, init]) => fetch(`${url}/${path}`, init).then((response) => response.text())
      const texts = await Promise.all(requests.map((request) => read(request).catch(() => '')))
      const frame = Object.assign(document.createElement('iframe'), { src: `${url}/#token=${token}` })
      await new Promise((loaded) => document.body.appendChild(frame).addEventListener('load', loaded))
      return texts
    },
    { url, token },
  )
  expect(outcomes).toEqual(['', '', '', '', ''])
  expect(page.frames()[1].url()).toMatch(/^chrome-error:/)

  // A window that it opens is not signed in, and is cut off from it.
  const opening = page.context().waitForEvent('page')
  await page.evaluate((url) => void open(url), url)
  const opened = await opening
  await opened.getByRole('heading', { name: 'Sign in' }).waitFor()
  expect(await opened.evaluate('window.opener')).toBeNull()
}

import { createCache } from 'sameworld'
import { cachedFetch } from 'sameworld/fetch'
import { onTestFinished } from 'vitest'
import { answer, startUpstream } from '../support/upstream.ts'

export const acme = { tenant: 'acme' }
export const CHAT = '/v1/chat/completions'
export const chat = (fields = {}, content: unknown = 'hi') => ({
  model: 'gpt-4o',
  messages: [{ role: 'user', content }],
  ...fields,
})

export const eventsFor = (path = CHAT) =>
  answer({ path, body: { model: 'gpt-4o', stream: true }, number: 1 }).body as string[]
export const statusOf = (response: Response) => response.headers.get('cache-status')
export const HIT = 'sameworld; hit'

export function gate() {
  let open = () => {}
  const opened = new Promise<void>((resolve) => {
    open = resolve
  })
  return { open, opened }
}

/** A cache, an upstream and a `cachedFetch` between them, all closed when the test ends. */
export async function setUp(options: any = {}, cacheOptions: any = {}, sharedUpstream?: any) {
  const upstream = sharedUpstream ?? (await startUpstream())
  const cache = createCache({ authorize: () => true, ...cacheOptions })
  const events: any[] = []
  cache.on((event) => void events.push(event))
  onTestFinished(async () => {
    if (!sharedUpstream) await upstream.close()
    await cache.close()
  })

  function client(own: any = {}) {
    const fetch = cachedFetch(cache, { caller: acme, ...options, ...own })
    const post = (body: unknown = chat(), { path = CHAT, headers = {}, ...init }: any = {}) =>
      fetch(upstream.url + path, {
        method: 'POST',
        headers: { 'content-type': 'application/json', authorization: 'Bearer sk-first', ...headers },
        body: typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
        ...init,
      })
    /** Posts, and reads the whole answer. */
    const ask = async (body?: unknown, init?: any) => {
      const response = await post(body, init)
      return { response, status: statusOf(response), text: await response.text() }
    }
    return { fetch, post, ask }
  }

  const of = (type: string) => events.filter((event) => event.type === type)
  return { upstream, cache, events, of, client, ...client() }
}

/** What arrived, and the error that ended it, if any. */
export async function drain(response: Response) {
  const chunks: Uint8Array[] = []
  try {
    for await (const chunk of response.body as any) chunks.push(chunk)
    return { text: Buffer.concat(chunks).toString() }
  } catch (error) {
    return { text: Buffer.concat(chunks).toString(), error }
  }
}

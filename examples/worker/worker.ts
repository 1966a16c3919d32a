// A Worker that summarizes each tenant's documents, and pays for a summary once for each version of a document.
import { env, waitUntil } from 'cloudflare:workers'
import { createHash } from 'node:crypto'
import { absent, createCache, unavailable } from 'sameworld'
import { cloudflare } from 'sameworld/cloudflare'

export { SameworldAuthority } from 'sameworld/cloudflare'

const PROMPT = 'Summarize this document in two sentences.'

// At module scope, so that the requests of one isolate share its local tier and its computations.
const cache = createCache({
  store: cloudflare({ authority: env.AUTHORITY, entries: env.ENTRIES, artifacts: env.ARTIFACTS }),
  // Every caller has shown a token of its tenant by the time it gets here.
  authorize: () => true,
  waitUntil,
})

const documentKey = (tenant: string, id: string) => `documents/${encodeURIComponent(tenant)}/${id}`

const summarize = cache.derived('summarize', {
  versions: { model: env.MODEL, prompt: PROMPT, params: null },
  async compute({ id }: { id: string }, run) {
    run.dependsOn(`document:${id}`)
    const document = await env.ARTIFACTS.get(documentKey(run.caller.tenant, id))
    if (!document) return absent({ source: 'documents' })
    const messages = [
      { role: 'system', content: PROMPT },
      { role: 'user', content: await document.text() },
    ]
    const response = await fetch(`${env.MODEL_URL}/chat/completions`, {
      method: 'POST',
      headers: { authorization: `Bearer ${env.MODEL_KEY}`, 'content-type': 'application/json' },
      body: JSON.stringify({ model: env.MODEL, messages }),
      signal: run.signal,
    })
    if (!response.ok) return unavailable({ source: 'model' })
    const { choices } = (await response.json()) as {
      choices: { finish_reason: string; message: { content: string } }[]
    }
    return choices[0]?.finish_reason === 'stop' ? choices[0].message.content : unavailable({ source: 'model' })
  },
})

/** TENANTS maps the SHA-256 of each bearer token, in hex, to a tenant. */
function tenantOf(request: Request): string | undefined {
  const token = request.headers.get('authorization')?.replace(/^Bearer /, '') ?? ''
  return JSON.parse(env.TENANTS)[createHash('sha256').update(token).digest('hex')]
}

export default {
  async fetch(request: Request): Promise<Response> {
    const tenant = tenantOf(request)
    if (!tenant) return new Response('Unknown token.', { status: 401 })
    const id = /^\/documents\/([\w-]+)$/.exec(new URL(request.url).pathname)?.[1]
    if (!id) return new Response('PUT /documents/ID stores a document, and GET summarizes it.', { status: 404 })

    if (request.method === 'PUT') {
      await env.ARTIFACTS.put(documentKey(tenant, id), await request.text())
      await cache.invalidate({ tenant }, { entity: `document:${id}` })
      return new Response(null, { status: 204 })
    }
    const result = await summarize.lookup({ tenant }, { id })
    if (result.state !== 'found')
      return Response.json({ state: result.state }, { status: result.state === 'absent' ? 404 : 502 })
    return Response.json({ summary: result.value, cache: result.cache, reason: result.reason })
  },
}

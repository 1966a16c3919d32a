/** What an empty store shows: how to fill it. */
import { BASE, type Me } from '../api.ts'
import { block, button, card, code, note } from '../components/parts.ts'
import { type Child, fill, h } from '../dom.ts'
import { inWords } from '../format.ts'
import { scopeOf } from '../route.ts'
import type { Context } from '../view.ts'

const ASK_EVERY_MS = 3000

const chat = (model: string, more = '') =>
  `{"model": "${model}", ${more}"messages": [{"role": "user", "content": "Hello"}]}`

const REQUESTS = {
  openai: { path: 'v1/chat/completions', headers: ['Authorization: Bearer KEY'], body: chat('gpt-4o-mini') },
  anthropic: {
    path: 'v1/messages',
    headers: ['x-api-key: KEY', 'anthropic-version: 2023-06-01'],
    body: chat('claude-haiku-4-5', '"max_tokens": 64, '),
  },
  gemini: {
    path: 'v1beta/models/gemini-2.5-flash:generateContent',
    headers: ['x-goog-api-key: KEY'],
    body: '{"contents": [{"parts": [{"text": "Hello"}]}]}',
  },
}

function curlOf({ name, provider, holdsKey }: Me['upstreams'][number]): string {
  const { path, headers, body } = REQUESTS[provider as keyof typeof REQUESTS]
  const key = holdsKey ? '$SAMEWORLD_TOKEN' : `$${provider.toUpperCase()}_API_KEY`
  const flags = [...headers, 'Content-Type: application/json'].map((header) => `-H "${header.replace('KEY', key)}"`)
  return [`curl -i ${BASE}${name}/${path}`, ...flags, `-d '${body}'`].join(' \\\n  ')
}

function programOf({ store }: Me): string {
  const [preset, place] = ['redis', 'postgres'].includes(store)
    ? [store, 'process.env.STORE_URL']
    : ['disk', "'.sameworld'"]
  return `import { createCache, local } from 'sameworld'
import { ${preset} } from 'sameworld/${preset}'

const cache = createCache({ store: ${preset}(${place}) })
const shout = cache.derived('shout', {
  compute: (text) => text.toUpperCase(),
})

await shout(local, 'hello') // computed
await shout(local, 'hello') // a hit
await cache.close()`
}

function snippet(label: string, text: string): HTMLElement {
  const copy = button('Copy', async () => {
    await navigator.clipboard.writeText(text)
    fill(copy, 'Copied')
  })
  // A page has a clipboard only on localhost and over HTTPS.
  return h('div', { class: 'snippet' }, block(label, text), isSecureContext && copy)
}

function throughGateway(upstreams: Me['upstreams']): Child {
  const example = h('div', { class: 'stack' })
  const tabs = upstreams.map((upstream) => {
    const tab = h('button', { type: 'button' }, upstream.name)
    tab.addEventListener('click', () => {
      for (const other of tabs) other.ariaPressed = String(other === tab)
      const base = `${BASE}${upstream.name}${upstream.provider === 'openai' ? '/v1' : ''}`
      const key = upstream.holdsKey ? ['Its key is a token from ', code('sameworld token create')] : 'Keep your own key'
      const inClient = note('In an SDK, set the base URL to ', code(base), '. ', key, '.')
      fill(example, snippet(`${inWords(upstream.name)} request`, curlOf(upstream)), inClient)
    })
    return tab
  })
  tabs[0]?.click()
  return [
    note('Send this twice. The first goes to the provider, and the second comes from the cache.'),
    h('div', { class: 'segments', role: 'group', 'aria-label': 'Provider' }, tabs),
    example,
  ]
}

export function firstRequest(context: Context): HTMLElement {
  const { me, api, route, signal, reload } = context
  const timer = setInterval(async () => {
    const sites = await api.get('sites', { ...scopeOf(route), limit: 1 }).catch(() => undefined)
    if (sites?.items.length) reload()
  }, ASK_EVERY_MS)
  signal.addEventListener('abort', () => clearInterval(timer))
  if (signal.aborted) clearInterval(timer)

  const inProgram = [note('Run this over the store that is shown here.'), snippet('Program', programOf(me))]
  return card(
    'Send your first request',
    h(
      'div',
      { class: 'stack first' },
      me.upstreams.length > 0 ? throughGateway(me.upstreams) : inProgram,
      h('p', { class: 'waiting' }, 'Waiting for the first call. This page fills in when it comes.'),
    ),
  )
}

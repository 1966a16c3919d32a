// With `?leave`, a request ends as soon as its lookup has made the store call that the path names.
import { env, waitUntil } from 'cloudflare:workers'
import { createCache } from 'sameworld'
import { cloudflare } from 'sameworld/cloudflare'

export { SameworldAuthority } from 'sameworld/cloudflare'

const store: any = cloudflare({ authority: env.AUTHORITY, entries: env.ENTRIES, deadline: '10s' })
const onCall = {}
for (const method of ['create', 'secret']) {
  const real = store.authority[method]
  store.authority[method] = async (...values) => {
    onCall[method]?.()
    delete onCall[method]
    // Outlasts the request.
    await new Promise((resolve) => setTimeout(resolve, 100))
    return real(...values)
  }
}
const cache = createCache({ store, waitUntil, authorize: () => true })
const task = cache.derived('task', { versions: { code: 1 }, compute: () => 'answer' })

export default {
  async fetch(request) {
    const { pathname, search } = new URL(request.url)
    const method = pathname.slice(1)
    if (!search) return new Response(await task({ tenant: method }, 1))
    await new Promise((resolve) => {
      onCall[method] = resolve
      task({ tenant: method }, 1)
    })
    return new Response('left')
  },
}

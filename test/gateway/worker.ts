import { createCache } from 'sameworld'
import { cloudflare } from 'sameworld/cloudflare'
import { createGateway } from 'sameworld/gateway'

export { SameworldAuthority } from 'sameworld/cloudflare'

export default {
  fetch(request, env, context) {
    const store = cloudflare({ authority: env.AUTHORITY, entries: env.ENTRIES })
    const cache = createCache({ store, authorize: () => true, waitUntil: (work) => context.waitUntil(work) })
    const upstreams = { openai: env.UPSTREAM, anthropic: null, gemini: null }
    return createGateway(cache, { upstreams }).fetch(request)
  },
}

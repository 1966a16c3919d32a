/** Serves a gateway, or any app, on Node. */
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import { proxyOf } from './app.ts'
import { throughProxy } from './node-proxy.ts'

export interface Listening {
  readonly url: string
  /** Takes no more connections, and lets the requests under way finish for `drainFor` milliseconds at most. */
  close(drainFor?: number): Promise<void>
}

interface App {
  fetch(request: Request): Response | Promise<Response>
}

const HEADERS_TIMEOUT_MS = 10_000
/** Longer than clients and load balancers keep a connection, so that they close it first. */
const KEEP_ALIVE_MS = 65_000

export async function listen(app: App, { port, host }: { port: number; host: string }): Promise<Listening> {
  const proxy = proxyOf(app)
  const throughApp = getRequestListener((request) => app.fetch(request), { overrideGlobalObjects: false })
  const timeouts = {
    headersTimeout: HEADERS_TIMEOUT_MS,
    // A slow body is refused before this. It ends one that keeps coming after its refusal.
    requestTimeout: HEADERS_TIMEOUT_MS + Math.ceil(proxy?.limits.timeout ?? 30_000),
    keepAliveTimeout: KEEP_ALIVE_MS,
    connectionsCheckingInterval: 1000,
  }
  const server = createServer(timeouts, (request, response) => {
    const { url = '' } = request
    if (!server.listening) response.shouldKeepAlive = false
    // Making a `Request` and a `Response` takes longer than a hit. The proxy refuses a target that is no path.
    if (proxy && (url[0] !== '/' || proxy.targets.upstreamAt(url))) {
      throughProxy(proxy, request, response).catch(() => response.destroy())
    } else void throughApp(request, response)
  })
  await once(server.listen({ port, host, backlog: 4096 }), 'listening')

  const { address, port: bound } = server.address() as AddressInfo
  const name = address === '0.0.0.0' || address === '::' ? '127.0.0.1' : address
  return {
    url: `http://${name.includes(':') ? `[${name}]` : name}:${bound}`,
    async close(drainFor = 30_000) {
      const sweeping = setInterval(() => server.closeIdleConnections(), 50)
      const deadline = setTimeout(() => server.closeAllConnections(), drainFor)
      await new Promise((closed) => server.close(closed))
      clearInterval(sweeping)
      clearTimeout(deadline)
    },
  }
}

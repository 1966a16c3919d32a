import { build } from 'esbuild'
import { Miniflare } from 'miniflare'
import { LOOPBACK } from './process.ts'

export type Workerd = Awaited<ReturnType<typeof startWorker>>

/** Bundles a Worker and runs it in workerd, with the bindings AUTHORITY, ENTRIES and ARTIFACTS. */
export async function startWorker(entry: string, bindings: Record<string, string> = {}) {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    write: false,
    format: 'esm',
    conditions: ['workerd', 'worker'],
    external: ['node:*', 'cloudflare:*'],
    logLevel: 'error',
  })
  const miniflare = new Miniflare({
    host: LOOPBACK,
    port: 0,
    cf: false,
    modules: [{ type: 'ESModule', path: 'worker.js', contents: outputFiles[0]?.text }],
    compatibilityDate: '2026-04-01',
    compatibilityFlags: ['nodejs_compat'],
    durableObjects: { AUTHORITY: { className: 'SameworldAuthority', useSQLite: true } },
    kvNamespaces: ['ENTRIES'],
    r2Buckets: ['ARTIFACTS'],
    bindings,
  })
  const url = await miniflare.ready
  return {
    // workerd drops idle connections, which races with their reuse.
    request: (path: string, init: RequestInit = {}) =>
      fetch(new URL(path, url), { ...init, headers: { ...init.headers, connection: 'close' } }),
    stop: () => miniflare.dispose(),
  }
}

import { messageOf } from '../../base/errors.ts'
import { boundedLifetime, HTTP_DEADLINE, type RemoteOptions, remoteOptions } from '../adapter.ts'
import { type EntryStore, STORE_FORMAT } from '../types.ts'
import { checkBinding, type KvBinding } from './bindings.ts'

const KV_LARGEST_VALUE = 25 * 2 ** 20
const KV_SHORTEST_SECONDS = 60
/** KV takes an expiry as 32 bits of seconds since 1970, so a longer lifetime is left unset. */
const KV_LONGEST_SECONDS = 365 * 86_400

const seconds = (lifetime: number | undefined) => Math.ceil(boundedLifetime(lifetime) / 1000)

/** Entries in Workers KV, which every location sees in time. */
export function kv(namespace: KvBinding, options: RemoteOptions = {}): EntryStore {
  const { prefix, deadline } = remoteOptions(options, 'kv()', HTTP_DEADLINE)
  checkBinding(namespace, 'getWithMetadata', 'kv()', 'a KV namespace')
  const keyOf = (scope: string, name: string) => `${prefix}:entry${STORE_FORMAT}:${scope}:${name}`
  return {
    name: 'kv',
    deadline,
    visibility: 'eventual',
    async get(scope, name) {
      const value = await namespace.get(keyOf(scope, name), 'arrayBuffer')
      return value ? new Uint8Array(value) : undefined
    },
    async set(scope, name, write) {
      const bytes = write.bytes()
      if (bytes.length > KV_LARGEST_VALUE) return false
      const expirationTtl = Math.max(seconds(write.lifetime), KV_SHORTEST_SECONDS)
      const expiry = expirationTtl <= KV_LONGEST_SECONDS && { expirationTtl }
      try {
        await namespace.put(keyOf(scope, name), bytes, { ...expiry, metadata: bytes.length })
        return true
      } catch (error) {
        // KV takes one write a second for each key. Refusing another is no outage.
        if (/\b429\b/.test(messageOf(error))) return false
        throw error
      }
    },
    delete: (scope, name) => namespace.delete(keyOf(scope, name)),
    async *list(scope, start) {
      const nameAt = keyOf(scope, '').length
      let cursor: string | undefined
      do {
        const page = await namespace.list({ prefix: keyOf(scope, start), ...(cursor && { cursor }) })
        for (const key of page.keys) yield { name: key.name.slice(nameAt), size: Number(key.metadata ?? 0) }
        cursor = page.list_complete ? undefined : page.cursor
      } while (cursor)
    },
  }
}

declare const caches: {
  open(name: string): Promise<{
    match(url: string): Promise<Response | undefined>
    put(url: string, response: Response): Promise<void>
    delete(url: string): Promise<boolean>
  }>
}

/** Entries in the Cache API, which only this data centre sees. It cannot list them, and may drop any. */
export function cacheApi(options: RemoteOptions = {}): EntryStore {
  const { prefix, deadline } = remoteOptions(options, 'cacheApi()', HTTP_DEADLINE)
  // A named cache is apart from the one that serves requests. The URL is a key only; nothing is fetched from it.
  const open = () => caches.open(prefix)
  const urlOf = (scope: string, name: string) =>
    `https://sameworld.invalid/${STORE_FORMAT}/${scope}/${encodeURIComponent(name)}`
  return {
    name: 'cache-api',
    deadline,
    visibility: 'eventual',
    async get(scope, name) {
      const response = await (await open()).match(urlOf(scope, name))
      return response && new Uint8Array(await response.arrayBuffer())
    },
    async set(scope, name, write) {
      const headers = { 'cache-control': `max-age=${seconds(write.lifetime)}` }
      await (await open()).put(urlOf(scope, name), new Response(write.bytes(), { headers }))
      return true
    },
    async delete(scope, name) {
      await (await open()).delete(urlOf(scope, name))
    },
  }
}

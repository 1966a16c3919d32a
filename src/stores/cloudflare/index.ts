import { checkOptions } from '../../base/options.ts'
import type { RemoteOptions } from '../adapter.ts'
import type { Store } from '../types.ts'
import { durableObjects } from './authority.ts'
import type { DurableObjectBinding, KvBinding, R2Binding } from './bindings.ts'
import { cacheApi, kv } from './entries.ts'
import { r2 } from './r2.ts'

export { SameworldAuthority } from './object.ts'
export type { DurableObjectBinding, KvBinding, R2Binding }
export { cacheApi, durableObjects, kv, r2 }

export interface CloudflareOptions extends RemoteOptions {
  /** A Durable Object namespace of the class `SameworldAuthority`. */
  readonly authority: DurableObjectBinding
  /** A KV namespace. Without one, entries go to the Cache API. */
  readonly entries?: KvBinding | undefined
  /** An R2 bucket, for `cache.raw`. */
  readonly artifacts?: R2Binding | undefined
}

/** All three roles from a Worker's bindings. It does no I/O until first used, so it can be made at module scope. */
export function cloudflare(options: CloudflareOptions): Store {
  checkOptions(options, ['authority', 'entries', 'artifacts', 'prefix', 'deadline'], 'cloudflare()')
  const { authority, entries, artifacts, ...shared } = options
  return {
    authority: durableObjects(authority, shared),
    entries: entries ? kv(entries, shared) : cacheApi(shared),
    artifacts: artifacts && r2(artifacts, shared),
  }
}

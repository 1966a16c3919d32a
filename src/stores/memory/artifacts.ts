import type { ArtifactStore } from '../types.ts'
import type { KeptBytes } from './kept.ts'

export function memoryArtifacts(kept: KeptBytes): ArtifactStore {
  const scopes = new Map<string, Map<string, Uint8Array>>()
  return {
    name: 'memory',
    durable: false,

    get: (scope, name) => scopes.get(scope)?.get(name)?.slice(),

    put(scope, name, bytes) {
      const parts = scopes.get(scope) ?? new Map<string, Uint8Array>()
      if (parts.has(name)) return false
      kept.freeExpired()
      kept.grow(scope, bytes.length)
      scopes.set(scope, parts.set(name, new Uint8Array(bytes)))
      return true
    },

    delete(scope, name) {
      const parts = scopes.get(scope)
      kept.grow(scope, -(parts?.get(name)?.length ?? 0))
      parts?.delete(name)
      if (parts?.size === 0) scopes.delete(scope)
    },

    async *list(scope, prefix) {
      for (const [name, bytes] of scopes.get(scope) ?? []) {
        if (name.startsWith(prefix)) yield { name, size: bytes.length }
      }
    },
  }
}

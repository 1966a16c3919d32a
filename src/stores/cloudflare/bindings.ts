/** The parts of Cloudflare's bindings that the adapters use, named by shape so that no types package is needed. */
import { checkOption } from '../../base/options.ts'

export interface KvBinding {
  get(key: string, type: 'arrayBuffer'): Promise<ArrayBuffer | null>
  put(key: string, value: Uint8Array, options: { expirationTtl?: number; metadata: unknown }): Promise<void>
  delete(key: string): Promise<void>
  list(options: { prefix: string; cursor?: string }): Promise<{
    keys: { name: string; metadata?: unknown }[]
    list_complete: boolean
    cursor?: string
  }>
}

export interface R2Binding {
  get(key: string): Promise<{ customMetadata?: Record<string, string>; arrayBuffer(): Promise<ArrayBuffer> } | null>
  put(
    key: string,
    value: Uint8Array,
    options: { onlyIf: { etagDoesNotMatch: string }; customMetadata: Record<string, string> },
  ): Promise<object | null>
  delete(key: string): Promise<void>
  list(options: { prefix: string; cursor?: string }): Promise<{
    objects: { key: string; size: number }[]
    truncated: boolean
    cursor?: string
  }>
}

export interface DurableObjectBinding {
  idFromName(name: string): unknown
  get(id: never): {
    fetch(url: string, request: { method: string; body: string }): Promise<{ ok: boolean; text(): Promise<string> }>
  }
}

export interface DurableStorage {
  readonly sql: { exec(query: string, ...values: unknown[]): { toArray(): unknown[] } }
  transactionSync<T>(action: () => T): T
  getAlarm(): Promise<number | null>
  setAlarm(time: number): Promise<void>
}

/** `telltale` is a method that only this kind of binding has. */
export function checkBinding(binding: unknown, telltale: string, where: string, kind: string): void {
  checkOption(isBinding(binding, telltale), `The binding given to ${where}`, `${kind} from your Worker's env`)
}

export function isBinding(binding: unknown, telltale: string): boolean {
  return typeof (binding as Record<string, unknown> | undefined)?.[telltale] === 'function'
}

import { STORE_FORMAT } from '../types.ts'
import type { DurableStorage } from './bindings.ts'
import { prepareTables, type Tables, tables } from './tables.ts'
import { type Call, decode, encode } from './wire.ts'

/** Expired records are freed this much later, so that one alarm serves many. */
const SWEEP_DELAY = 60_000

/**
 * The Durable Object behind `durableObjects()`. Export it from your Worker, and list it under `new_sqlite_classes`.
 * The runtime holds back a reply until the writes before it are durable.
 */
export class SameworldAuthority {
  readonly #storage: DurableStorage
  readonly #tables: Tables
  readonly #format: number

  constructor({ storage }: { readonly storage: DurableStorage }) {
    this.#storage = storage
    this.#format = storage.transactionSync(() => prepareTables(storage))
    this.#tables = tables(storage)
  }

  async fetch(request: Request): Promise<Response> {
    const { format, operation, values } = decode(await request.text()) as Call
    if (format !== this.#format) return new Response(encode({ format: this.#format }))
    if (format !== STORE_FORMAT) return new Response('This object runs older code than its data.', { status: 503 })
    const operate = this.#tables[operation as keyof Tables] as (...values: readonly unknown[]) => unknown
    const result = this.#storage.transactionSync(() => operate(...values))
    if (operation === 'swap') await this.#scheduleSweep()
    return new Response(encode({ format, result }))
  }

  async alarm(): Promise<void> {
    if (this.#format !== STORE_FORMAT) return
    this.#tables.sweep()
    await this.#scheduleSweep()
  }

  async #scheduleSweep(): Promise<void> {
    const expiry = this.#tables.nextExpiry()
    if (expiry === undefined) return
    const due = expiry + SWEEP_DELAY
    if (due < ((await this.#storage.getAlarm()) ?? Infinity)) await this.#storage.setAlarm(due)
  }
}

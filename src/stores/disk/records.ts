import type { Table } from './table.ts'

const RECORD = 'r'
const EXPIRY = 'x'
const KEPT = 'k'
const HEADER = ['expires', 'charge'] as const
const SWEEP_LIMIT = 1000

/** The bytes that artifacts and budgeted records hold, overall and in one scope. */
export function keptBytes(table: Table, scope: string): { total: number; tenant: number } {
  const bytesOf = (owner: string) => table.numbers([KEPT, owner], ['bytes'])?.bytes ?? 0
  return { total: bytesOf('*'), tenant: bytesOf(scope) }
}

export function growKept(table: Table, scope: string, growth: number): void {
  if (growth === 0) return
  const { total, tenant } = keptBytes(table, scope)
  table.put([KEPT, '*'], [total + growth])
  if (tenant + growth === 0) table.remove([KEPT, scope])
  else table.put([KEPT, scope], [tenant + growth])
}

/** The records in one table, with their index by time of expiry. Call these inside a transaction of that table. */
export class Records {
  readonly table: Table

  constructor(table: Table) {
    this.table = table
  }

  get(scope: string, name: string): Uint8Array | undefined {
    const header = this.#header(scope, name)
    return header && header.expires > Date.now() ? this.table.copy([RECORD, scope, name], 8 * HEADER.length) : undefined
  }

  /** What the record counts against the budget. */
  charge(scope: string, name: string): number {
    return this.#header(scope, name)?.charge ?? 0
  }

  names(scope: string, prefix: string, after: string | undefined): string[] {
    return this.table.names([RECORD, scope], prefix, after)
  }

  put(scope: string, name: string, bytes: Uint8Array, lifetime = Infinity, charge = 0): void {
    this.remove(scope, name)
    const expires = Date.now() + lifetime
    this.table.put([RECORD, scope, name], [expires, charge], bytes)
    if (expires < Infinity) this.table.put([EXPIRY, expires, scope, name], [])
    growKept(this.table, scope, charge)
  }

  remove(scope: string, name: string): void {
    const header = this.#header(scope, name)
    if (!header) return
    this.table.remove([RECORD, scope, name])
    if (header.expires < Infinity) this.table.remove([EXPIRY, header.expires, scope, name])
    growKept(this.table, scope, -header.charge)
  }

  clear(scope: string): void {
    for (const [, , name] of this.table.under([RECORD, scope])) this.remove(scope, name as string)
  }

  /** Frees the records that expired first. Gives whether more may be due. */
  sweep(): boolean {
    const due = this.table.keys([EXPIRY], [EXPIRY, Date.now() + 0.001], SWEEP_LIMIT)
    for (const key of due) {
      this.remove(key[2] as string, key[3] as string)
      this.table.remove(key)
    }
    return due.length === SWEEP_LIMIT
  }

  #header(scope: string, name: string) {
    return this.table.numbers([RECORD, scope, name], HEADER)
  }
}

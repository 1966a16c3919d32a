import { Buffer } from 'node:buffer'
import { LRUCache } from 'lru-cache'
import type { Table } from './table.ts'

export const HEAD = 'h'
const EPOCH_AT = 32
const ROW_LENGTH = EPOCH_AT + 36

/** The row that gives a scope its clock. */
export interface Head {
  readonly epoch: string
  readonly revision: number
  readonly floors: { readonly entity: number; readonly key: number }
  /** Counts rewraps, and so names the file that holds the secret. */
  readonly generation: number
}

interface Reading {
  readonly row: Uint8Array
  readonly head: Head
}

/** Each scope's latest. The row is read on every hit all the same: this saves only decoding it. */
const readings = new LRUCache<string, Reading>({ maxSize: 10_000, sizeCalculation: () => 1 })

export function readHead(table: Table, scope: string): Head | undefined {
  const row = table.peek([HEAD, scope])
  if (!row) return undefined
  const last = readings.get(scope)
  if (last && startsWith(row, last.row)) return last.head
  const head = {
    epoch: row.toString('latin1', EPOCH_AT, ROW_LENGTH),
    revision: row.readDoubleLE(0),
    floors: { entity: row.readDoubleLE(8), key: row.readDoubleLE(16) },
    generation: row.readDoubleLE(24),
  }
  readings.set(scope, { row: new Uint8Array(row.subarray(0, ROW_LENGTH)), head })
  return head
}

/** For so few bytes, a loop is sooner done than a native call. */
function startsWith(row: Uint8Array, start: Uint8Array): boolean {
  for (let i = 0; i < ROW_LENGTH; i++) if (row[i] !== start[i]) return false
  return true
}

export function writeHead(table: Table, scope: string, { epoch, revision, floors, generation }: Head): void {
  table.put([HEAD, scope], [revision, floors.entity, floors.key, generation], Buffer.from(epoch, 'latin1'))
}

import { Buffer } from 'node:buffer'
import type { Table } from './table.ts'

export const HEAD = 'h'
const EPOCH_LENGTH = 36
const EPOCH_AT = 32

/** The row that gives a scope its clock. */
export interface Head {
  readonly epoch: string
  readonly revision: number
  readonly floors: { readonly entity: number; readonly key: number }
  /** Counts rewraps, and so names the file that holds the secret. */
  readonly generation: number
}

/** Runs on every hit. */
export function readHead(table: Table, scope: string): Head | undefined {
  const row = table.peek([HEAD, scope])
  if (!row) return undefined
  return {
    epoch: row.toString('latin1', EPOCH_AT, EPOCH_AT + EPOCH_LENGTH),
    revision: row.readDoubleLE(0),
    floors: { entity: row.readDoubleLE(8), key: row.readDoubleLE(16) },
    generation: row.readDoubleLE(24),
  }
}

export function writeHead(table: Table, scope: string, { epoch, revision, floors, generation }: Head): void {
  table.put([HEAD, scope], [revision, floors.entity, floors.key, generation], Buffer.from(epoch, 'latin1'))
}

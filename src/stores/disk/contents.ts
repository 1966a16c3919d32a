/**
 * An entry's bytes, in pieces of one page at most. LMDB needs a run of adjacent free pages for anything longer, and with
 * entries of mixed sizes the holes between such runs would grow the file far past its budget.
 */
import { PAGE_SIZE } from './lmdb.ts'
import type { Table } from './table.ts'

const PIECE = 'c'
const PAGE_HEADER = 24
const PIECE_LENGTH = PAGE_SIZE - PAGE_HEADER
/** LMDB keeps a shorter piece among the keys, and gives a longer one a page of its own. */
const LONGEST_INLINE = PAGE_SIZE / 2 - 160

const piecesIn = (length: number) => Math.max(1, Math.ceil(length / PIECE_LENGTH))

/** The file space that a row takes. Pages of rows stay about half full as entries come and go. */
export const rowSpace = (scope: string, name: string, length = 0) => 2 * (scope.length + name.length + 24 + length)

export function contentSpace(scope: string, name: string, length: number): number {
  const pieces = piecesIn(length)
  const last = length - (pieces - 1) * PIECE_LENGTH
  const lastSpace = last <= LONGEST_INLINE ? 2 * last : PAGE_SIZE
  return pieces * rowSpace(scope, name) + (pieces - 1) * PAGE_SIZE + lastSpace
}

export function putContent(table: Table, scope: string, name: string, content: Uint8Array): void {
  for (let index = 0; index < piecesIn(content.length); index++) {
    const piece = content.subarray(index * PIECE_LENGTH, (index + 1) * PIECE_LENGTH)
    table.put([PIECE, scope, name, index], [], piece)
  }
}

export function removeContent(table: Table, scope: string, name: string, length: number): void {
  for (let index = 0; index < piecesIn(length); index++) table.remove([PIECE, scope, name, index])
}

/** Zeros stand for a piece that damage has taken, and the entry's seal then fails. */
export function readContent(table: Table, scope: string, name: string, length: number): Uint8Array {
  const content = new Uint8Array(length)
  for (let start = 0, index = 0; start < length; start += PIECE_LENGTH, index++) {
    const piece = table.peek([PIECE, scope, name, index])
    const expected = Math.min(PIECE_LENGTH, length - start)
    if (piece?.length !== expected) break
    content.set(piece.subarray(0, expected), start)
  }
  return content
}

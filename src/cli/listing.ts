import { boundedJson } from '../value/json.ts'
import { type Column, clip, jsonText, pad, safeText, widthOf } from './output/index.ts'
import { fitted, write } from './print.ts'

export interface Listing<T> {
  readonly columns: readonly (Column & { readonly cell: (item: T) => string })[]
  /** Said on standard error when there is nothing to list. */
  readonly none: string
}

/** The first rows are held back, to learn how wide the columns should be: so many, and for so long at most. */
const FIRST_MS = 200
const FIRST_ROWS = 50

/** Prints items as they come, as a table or as one JSON array. */
export async function printListing<T>(items: AsyncIterable<T>, json: boolean | undefined, listing: Listing<T>) {
  await (json ? printArray(items) : printTable(items, listing))
}

async function printArray(items: AsyncIterable<unknown>): Promise<void> {
  let listed = 0
  for await (const item of items) await write(`${listed++ === 0 ? '[' : ','}\n${jsonText(boundedJson(item))}`)
  await write(listed === 0 ? '[]\n' : '\n]\n')
}

async function printTable<T>(items: AsyncIterable<T>, { columns, none }: Listing<T>): Promise<void> {
  const held = [columns.map(({ title }) => title)]
  const widths = columns.map(({ title }) => title.length)
  const lineOf = (cells: string[]) => {
    const padded = cells.map((cell, index) => pad(cell, widths[index] ?? 0, columns[index]?.align))
    return `${fitted(padded.join('  ').trimEnd())}\n`
  }
  const take = () => held.splice(0).map(lineOf).join('')
  let listed = 0
  let mayHold = true
  setTimeout(() => {
    mayHold = false
    if (listed > 0 && held.length > 0) process.stdout.write(take())
  }, FIRST_MS).unref()
  for await (const item of items) {
    const cells = columns.map(({ cell, maxWidth = Infinity }) => clip(safeText(cell(item)), maxWidth))
    for (const [index, cell] of cells.entries()) widths[index] = Math.max(widths[index] ?? 0, widthOf(cell))
    held.push(cells)
    if (++listed >= FIRST_ROWS || !mayHold) await write(take())
  }
  if (listed > 0) await write(take())
  else process.stderr.write(`${none}\n`)
}

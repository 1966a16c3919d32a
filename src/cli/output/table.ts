import { clip, safeText, widthOf } from './text.ts'

export interface Column {
  readonly title: string
  readonly align?: 'left' | 'right'
  /** Longer cells are cut. */
  readonly maxWidth?: number
}

/** Aligned columns under their titles, with no final newline. Every cell is made safe for a terminal. */
export function table(columns: readonly (string | Column)[], rows: readonly (readonly (string | number)[])[]): string {
  const specs = columns.map((column): Column => (typeof column === 'string' ? { title: column } : column))
  const lines = [specs.map(({ title }) => title), ...rows]
  const padded = specs.map(({ align, maxWidth = Number.POSITIVE_INFINITY }, index) => {
    const cells = lines.map((line) => clip(safeText(String(line[index] ?? '')), maxWidth))
    const width = cells.reduce((widest, cell) => Math.max(widest, widthOf(cell)), 0)
    return cells.map((cell) => pad(cell, width, align))
  })
  const lineAt = (row: number) => padded.map((cells) => cells[row]).join('  ')
  return lines.map((_, row) => lineAt(row).trimEnd()).join('\n')
}

export function pad(cell: string, width: number, align: Column['align']): string {
  const padding = ' '.repeat(width - widthOf(cell))
  return align === 'right' ? padding + cell : cell + padding
}

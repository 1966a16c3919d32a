export type Numbers = Uint8Array | Uint16Array | Int32Array | Float32Array | Float64Array
type Kind = new (length: number) => Numbers

/** Few and far apart, so that a long column is never copied: the system gives memory only to the pages in use. */
const CAPACITIES = [2 ** 12, 2 ** 19, 2 ** 26, 2 ** 28, 2 ** 30]

/** A growing list of numbers. Zero stands for "unknown", and a column of zeros takes no memory. */
export class Column {
  private values: Numbers | undefined
  private capacity = 0
  private Kind: Kind
  private largest: number

  constructor(Kind: Kind) {
    this.Kind = Kind
    this.largest = Kind === Uint16Array ? 0xffff : Number.POSITIVE_INFINITY
  }

  get(row: number): number {
    return row < this.capacity ? ((this.values as Numbers)[row] as number) : 0
  }

  set(row: number, value: number): void {
    if (value === 0) return
    if (value > this.largest) this.widen(row)
    if (row >= this.capacity) this.move(row)
    ;(this.values as Numbers)[row] = value
  }

  /** The first numbers, not copied. `undefined` if all are zero. */
  first(count: number): Numbers | undefined {
    if (this.values && count > this.capacity) this.move(count)
    return this.values?.subarray(0, count)
  }

  private move(rows: number): void {
    const old = this.values?.subarray(0, rows)
    this.capacity = CAPACITIES.find((capacity) => capacity > rows) ?? 2 * rows
    this.values = new this.Kind(this.capacity)
    if (old) this.values.set(old)
  }

  /** Numbers for labels start narrow, since few logs have many. They are set in order of rows. */
  private widen(row: number): void {
    this.Kind = Int32Array
    this.largest = Number.POSITIVE_INFINITY
    this.move(row)
  }
}

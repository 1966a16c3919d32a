const SHIFT = 16
const CHUNK = 1 << SHIFT

type Chunk = Uint8Array | Uint16Array | Int32Array | Float32Array | Float64Array

/** A growing list of numbers that is never copied. Zero stands for "unknown", and a stretch of zeros takes no memory. */
export class Column {
  private readonly chunks: (Chunk | undefined)[] = []
  private readonly Kind: new (
    length: number,
  ) => Chunk

  constructor(Kind: new (length: number) => Chunk) {
    this.Kind = Kind
  }

  get isEmpty(): boolean {
    return this.chunks.length === 0
  }

  get(row: number): number {
    const chunk = this.chunks[row >>> SHIFT]
    return chunk === undefined ? 0 : (chunk[row & (CHUNK - 1)] as number)
  }

  set(row: number, value: number): void {
    if (value === 0) return
    const index = row >>> SHIFT
    let chunk = this.chunks[index] ?? new this.Kind(CHUNK)
    // Numbers for labels start narrow, and widen where a log has many.
    if (value > 0xffff && chunk instanceof Uint16Array) chunk = Int32Array.from(chunk)
    chunk[row & (CHUNK - 1)] = value
    this.chunks[index] = chunk
  }
}

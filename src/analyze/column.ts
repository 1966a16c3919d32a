const SHIFT = 16
const CHUNK = 1 << SHIFT

type Chunk = Uint8Array | Uint16Array | Int32Array | Float32Array | Float64Array
type ChunkKind = new (length: number) => Chunk

/** A list of numbers that grows without copying. Zero stands for "unknown", and a stretch of zeros takes no memory. */
export class Column {
  private chunks: (Chunk | undefined)[] = []
  private Kind: ChunkKind
  private isNarrow: boolean

  constructor(Kind: ChunkKind) {
    this.Kind = Kind
    this.isNarrow = Kind === Uint16Array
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
    if (this.isNarrow && value > 0xffff) this.widen()
    const chunk = this.chunks[row >>> SHIFT] ?? this.allocate(row >>> SHIFT)
    chunk[row & (CHUNK - 1)] = value
  }

  private allocate(index: number): Chunk {
    this.chunks[index] = new this.Kind(CHUNK)
    return this.chunks[index]
  }

  /** Numbers for labels start narrow, since few logs have many. */
  private widen(): void {
    this.Kind = Int32Array
    this.isNarrow = false
    this.chunks = this.chunks.map((chunk) => chunk && Int32Array.from(chunk))
  }
}

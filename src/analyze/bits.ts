/** A yes or no for each of a number of places. */
export class Bits {
  private readonly words: Int32Array

  constructor(places: number) {
    this.words = new Int32Array((places >>> 5) + 1)
  }

  has(at: number): boolean {
    return ((this.words[at >>> 5] as number) & (1 << at)) !== 0
  }

  flip(at: number): void {
    ;(this.words[at >>> 5] as number) ^= 1 << at
  }
}

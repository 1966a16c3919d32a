/** A Weyl sequence through MurmurHash3's finaliser, so that neighbouring seeds give unrelated runs. */
export class Random {
  #state: number

  constructor(seed: number) {
    this.#state = mix(seed + 1)
  }

  below(limit: number): number {
    this.#state = (this.#state + 0x9e3779b9) | 0
    return Math.floor((mix(this.#state) / 2 ** 32) * limit)
  }

  chance(probability: number): boolean {
    return this.below(1000) < probability * 1000
  }

  pick<const T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T
  }
}

function mix(value: number): number {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b)
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35)
  return (second ^ (second >>> 16)) >>> 0
}

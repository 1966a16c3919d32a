/**
 * Greedy-Dual-Size-Frequency (Cherkasova, 1998). The entry of lowest rank is evicted, and its rank becomes the store's
 * `age`. Each use ranks an entry above the age of that moment, so what was once valuable sinks as others pass it.
 */
export function rankOf(age: number, entry: { readonly uses: number; readonly worth: number }): number {
  return age + entry.uses * entry.worth
}

/** Dollars saved by a hit, for each byte held. The cost is bounded, as one absurd figure would drown all later ranks. */
export function worthOf(cost: number, size: number): number {
  return (cost > 1e-15 ? Math.min(cost, 1000) : 1e-15) / size
}

import type { Cache } from 'sameworld'

interface Row {
  hits: number
  misses: number
  readonly reasons: Map<string, number>
  milliseconds: number
}

/** Counts how the cache answered each stage, from its events. */
export class Tally {
  readonly #rows = new Map<string, Row>()
  readonly #seen = new Set<string | undefined>()
  #row: Row | undefined

  constructor(cache: Cache) {
    cache.on((event) => {
      if (event.type === 'artifact' && event.action === 'put') this.#count(event.cache === 'hit', 'new bytes')
      // Later stages nest earlier ones. Only the first look at each key tells what this run found stored.
      if (event.type !== 'lookup' || this.#seen.has(event.key)) return
      this.#seen.add(event.key)
      const [change] = event.changes ?? []
      this.#count(event.cache === 'hit', !change || change.reason === 'cold' ? event.reason : change.message)
    })
  }

  async stage<T>(name: string, work: () => Promise<T>): Promise<T> {
    const row = { hits: 0, misses: 0, reasons: new Map<string, number>(), milliseconds: 0 }
    this.#row = row
    this.#rows.set(name, row)
    const start = performance.now()
    const result = await work()
    row.milliseconds = performance.now() - start
    return result
  }

  toString(): string {
    const line = (name: string, hits: string, misses: string, time: string, why: string) =>
      `${name.padEnd(20)}${hits.padStart(6)}${misses.padStart(8)}${time.padStart(11)}  ${why}`.trimEnd()
    const lines = [...this.#rows].map(([name, { hits, misses, reasons, milliseconds }]) => {
      const why = [...reasons].map(([reason, count]) => (count > 1 ? `${reason} (${count})` : reason)).join(', ')
      return line(name, String(hits), String(misses), `${milliseconds.toFixed(1)} ms`, why)
    })
    return [line('layer', 'hits', 'misses', 'time', 'why it missed'), ...lines].join('\n')
  }

  #count(isHit: boolean, reason = 'unknown'): void {
    const row = this.#row as Row
    if (isHit) row.hits++
    else {
      row.misses++
      row.reasons.set(reason, (row.reasons.get(reason) ?? 0) + 1)
    }
  }
}

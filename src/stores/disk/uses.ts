import { realHost } from '../../base/host.ts'

const SAVE_AFTER = 10_000
/** Distinct entries whose uses may wait. It bounds both memory and the time that saving takes. */
const CAPACITY = 4096

/** Counts that would be lost if the process ended now. One listener serves every store. */
const unsaved = new Set<() => void>()
const saveAll = () => {
  for (const save of unsaved) save()
}

/** Counts the uses of entries in memory, so that a hit writes nothing. They are saved with the next write, or soon. */
export class Uses {
  readonly save: () => void
  #counts = new Map<string, Map<string, { times: number }>>()
  #size = 0
  #cancel: (() => void) | undefined

  /** `save` must `take` the counts. */
  constructor(save: () => void) {
    this.save = () => {
      this.#unschedule()
      if (this.#size > 0) save()
    }
  }

  count(scope: string, name: string): void {
    const counted = this.#counts.get(scope)?.get(name)
    if (counted) counted.times++
    else if (this.#size < CAPACITY) this.#first(scope, name)
  }

  *take(): Iterable<[scope: string, name: string, times: number]> {
    const counts = this.#counts
    this.#counts = new Map()
    this.#size = 0
    this.#unschedule()
    for (const [scope, names] of counts) for (const [name, { times }] of names) yield [scope, name, times]
  }

  #first(scope: string, name: string): void {
    this.#counts.set(scope, (this.#counts.get(scope) ?? new Map()).set(name, { times: 1 }))
    if (++this.#size > 1 && this.#size < CAPACITY) return
    this.#unschedule()
    this.#cancel = realHost.after(this.#size === 1 ? SAVE_AFTER : 0, this.save, true)
    if (unsaved.add(this.save).size === 1) process.on('exit', saveAll)
  }

  #unschedule(): void {
    this.#cancel?.()
    if (unsaved.delete(this.save) && unsaved.size === 0) process.off('exit', saveAll)
  }
}

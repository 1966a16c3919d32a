import { detach } from '../value/text.ts'
import { Column, type Numbers } from './column.ts'

/** What a cache could do with a call. */
export const STORABLE = 0
export const FAILED = 1
export const PASSED_THROUGH = 2

/** Numbers for names. The empty name is 0. */
export class Labels {
  readonly names = ['']
  private readonly ids = new Map<string, number>()

  idOf(name: string | undefined): number {
    if (!name) return 0
    let id = this.ids.get(name)
    if (id === undefined) {
      const own = detach(name)
      id = this.names.push(own) - 1
      this.ids.set(own, id)
    }
    return id
  }
}

const FACTS = [
  'site',
  'tenant',
  'user',
  'state',
  'wantsVariety',
  'answer',
  'time',
  'duration',
  'cost',
  'prompt',
  'blocks',
] as const

/** What is known of some calls, without the columns that the log lacks. */
export type Columns = Readonly<Record<(typeof FACTS)[number], Numbers | undefined>>

/** All calls, a row each in the order read. A row keeps hashes in place of text: 8 to about 40 bytes. */
export class Calls {
  count = 0
  readonly sites = new Labels()
  readonly tenants = new Labels()

  /** 64 bits of the key's hash, which covers the call site but not the tenant. */
  readonly keyHigh = new Column(Int32Array)
  readonly keyLow = new Column(Int32Array)
  readonly site = new Column(Uint16Array)
  readonly tenant = new Column(Uint16Array)
  readonly user = new Column(Int32Array)
  readonly state = new Column(Uint8Array)
  readonly wantsVariety = new Column(Uint8Array)
  readonly answer = new Column(Int32Array)
  readonly time = new Column(Float64Array)
  readonly duration = new Column(Float32Array)
  readonly cost = new Column(Float32Array)
  /** Its number, from 1, among the sampled prompts, and among those given as blocks. */
  readonly prompt = new Column(Uint16Array)
  readonly blocks = new Column(Int32Array)

  columns(): Columns {
    return Object.fromEntries(FACTS.map((name) => [name, this[name].first(this.count)])) as Columns
  }

  keys(): { high: Int32Array; low: Int32Array } {
    const wordsOf = (column: Column) => (column.first(this.count) ?? new Int32Array(this.count)) as Int32Array
    return { high: wordsOf(this.keyHigh), low: wordsOf(this.keyLow) }
  }
}

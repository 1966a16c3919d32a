import { randomUUID } from 'node:crypto'
import { floorOf, isExpected } from '../authority-rules.ts'
import { type Budgets, checkKept } from '../eviction/budgets.ts'
import type { Authority, Clock, Stamp, SwapOptions } from '../types.ts'
import type { Handle } from './handle.ts'
import { HEAD, readHead, writeHead } from './heads.ts'
import { keptBytes } from './records.ts'
import { paged } from './table.ts'

const MARK = 'm'
const MARK_FIELDS = ['revision', 'at'] as const
const LONGEST_LEASE = 60_000

type Bytes = Uint8Array | undefined

const isLease = ({ durable, budgeted, lifetime = Infinity }: SwapOptions) =>
  !durable && !budgeted && lifetime <= LONGEST_LEASE

export function diskAuthority(handle: Handle, budgets: Budgets): Omit<Authority, 'name'> {
  const { workspace } = handle
  const { authority: table, records, leases, secrets } = workspace
  const read = <T>(look: () => T) => handle.use(() => table.read(look))
  const durably = <T>(change: () => T, bytes?: number) => handle.use(() => workspace.durably.add(change, bytes))

  /** Never batched: the file of a secret may be reused only once the head that named it is gone for good. */
  const changeSecret = <T>(change: () => T) =>
    handle.use(() => {
      const result = workspace.commit(change)
      table.write(() => secrets.shredRetired())
      return result
    })

  function readClock(scope: string, names: readonly string[], unlessAt: Stamp | undefined): Clock | undefined {
    const head = readHead(table, scope)
    if (!head) return undefined
    const { epoch, revision, floors } = head
    const unmoved = unlessAt?.revision === revision && unlessAt.epoch === epoch
    const marks = unmoved ? [] : names.map((name) => table.numbers([MARK, scope, name], MARK_FIELDS))
    return { epoch, revision, floors, now: Date.now(), marks }
  }

  /** A record may move from the leases to the authority but not back, so reading in that order cannot miss it. */
  function find(scope: string, name: string): Bytes {
    const lease = leases.table.read(() => leases.get(scope, name))
    return table.read(() => records.get(scope, name)) ?? lease
  }

  /** Gives `undefined` when the record lives in the authority. */
  function swapLease(scope: string, name: string, expected: Bytes, next: Bytes, lifetime?: number) {
    leases.sweep()
    if (!table.read(() => readHead(table, scope))) return false
    if (table.read(() => records.get(scope, name))) return undefined
    if (!isExpected(leases.get(scope, name), expected)) return false
    if (next) leases.put(scope, name, next, lifetime)
    else leases.remove(scope, name)
    return true
  }

  function swapRecord(scope: string, name: string, expected: Bytes, next: Bytes, options: SwapOptions): boolean {
    if (!readHead(table, scope) || !isExpected(find(scope, name), expected)) return false
    if (next) {
      const charge = options.budgeted ? next.length : 0
      while (charge > 0 && records.sweep()) {}
      checkKept(budgets, keptBytes(table, scope), charge - records.charge(scope, name))
      records.put(scope, name, next, options.lifetime, charge)
    } else records.remove(scope, name)
    leases.remove(scope, name)
    return true
  }

  return {
    lossy: false,
    durable: true,

    clock: (scope, names, unlessAt) => read(() => readClock(scope, names, unlessAt)),

    create: (scope, secret) =>
      changeSecret(() => {
        if (readHead(table, scope)) return false
        const head = { epoch: randomUUID(), revision: 0, floors: { entity: 0, key: 0 }, generation: 0 }
        secrets.write(scope, head, secret)
        writeHead(table, scope, head)
        return true
      }),

    mark: (scope, names) =>
      durably(() => {
        const head = readHead(table, scope)
        if (!head) return undefined
        const revision = head.revision + 1
        const at = Date.now()
        for (const name of names) table.put([MARK, scope, name], [revision, at])
        writeHead(table, scope, { ...head, revision })
        return { epoch: head.epoch, revision }
      }),

    prune: (scope, upTo) =>
      durably(() => {
        const head = readHead(table, scope)
        if (!head) return 0
        const floors = { ...head.floors }
        let pruned = 0
        for (const key of table.under([MARK, scope])) {
          const floor = floorOf(key[2] as string)
          const mark = table.numbers(key, MARK_FIELDS)
          if (!floor || !mark || mark.revision > upTo) continue
          floors[floor] = Math.max(floors[floor], mark.revision)
          table.remove(key)
          pruned++
        }
        if (pruned > 0) writeHead(table, scope, { ...head, floors })
        return pruned
      }),

    reset: (scope) =>
      changeSecret(() => {
        table.remove([HEAD, scope])
        for (const key of table.under([MARK, scope])) table.remove(key)
        records.clear(scope)
        leases.clear(scope)
        secrets.retire(scope)
      }),

    scopes: () => paged((after) => read(() => table.names([HEAD], '', after))),

    secret: (scope) => handle.use(() => secrets.read(scope)),

    rewrap: (scope, expected, next) =>
      changeSecret(() => {
        const head = readHead(table, scope)
        if (!head || secrets.read(scope)?.secret !== expected) return false
        const rewrapped = { ...head, generation: head.generation + 1 }
        secrets.write(scope, rewrapped, next)
        writeHead(table, scope, rewrapped)
        secrets.retire(scope)
        return true
      }),

    get: (scope, name) => handle.use(() => find(scope, name)),

    swap(scope, name, expected, next, options = {}) {
      const asLease = () => leases.table.write(() => swapLease(scope, name, expected, next, options.lifetime))
      const swapped = isLease(options) ? handle.use(asLease) : undefined
      return swapped ?? durably(() => swapRecord(scope, name, expected, next, options), next?.length)
    },

    async *list(scope, prefix) {
      const page = (after: string | undefined) => {
        const pages = [leases, records].map((home) => home.table.read(() => home.names(scope, prefix, after)))
        // Past the end of one table's page, that table may have names that are not here yet.
        const end = pages.flatMap((names) => names.slice(-1)).sort()[0] ?? ''
        return [...new Set(pages.flat())].filter((name) => name <= end).sort()
      }
      for await (const name of paged((after) => handle.use(() => page(after)))) {
        const bytes = handle.use(() => find(scope, name))
        if (bytes) yield { name, bytes }
      }
    },
  }
}

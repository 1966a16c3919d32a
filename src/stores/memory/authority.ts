import { randomUUID } from 'node:crypto'
import { floorOf, isExpected } from '../authority-rules.ts'
import type { Authority, Clock, Mark } from '../types.ts'
import { Expiries, type Expiry } from './expiries.ts'
import type { KeptBytes } from './kept.ts'

interface Scope {
  readonly id: string
  readonly epoch: string
  revision: number
  floors: Clock['floors']
  secret: string
  readonly marks: Map<string, Mark>
  readonly records: Map<string, Row>
}

interface Row {
  readonly scope: Scope
  readonly name: string
  readonly bytes: Uint8Array
  /** What it counts against the budget. */
  readonly charge: number
  expiry: Expiry<Row> | undefined
}

const NO_MARKS: Clock['marks'] = Object.freeze([])

export function memoryAuthority(kept: KeptBytes, now: () => number): Authority {
  const scopes = new Map<string, Scope>()
  const expiries = new Expiries<Row>(now, remove)
  kept.freeExpired = () => expiries.sweep()

  function remove(row: Row): void {
    kept.grow(row.scope.id, -row.charge)
    expiries.cancel(row.expiry)
    row.scope.records.delete(row.name)
  }

  function find(id: string, name: string): Row | undefined {
    expiries.sweep()
    return scopes.get(id)?.records.get(name)
  }

  return {
    name: 'memory',
    lossy: false,
    durable: false,

    clock(id, names, unlessAt) {
      const scope = scopes.get(id)
      if (!scope) return undefined
      const { epoch, revision, floors } = scope
      const unmoved = unlessAt?.revision === revision && unlessAt.epoch === epoch
      const marks = unmoved ? NO_MARKS : names.map((name) => scope.marks.get(name))
      return { epoch, revision, floors, now: now(), marks }
    },

    create(id, secret) {
      if (scopes.has(id)) return false
      const floors = { entity: 0, key: 0 }
      scopes.set(id, { id, epoch: randomUUID(), revision: 0, floors, secret, marks: new Map(), records: new Map() })
      return true
    },

    mark(id, names) {
      const scope = scopes.get(id)
      if (!scope) return undefined
      const mark = { revision: ++scope.revision, at: now() }
      for (const name of names) scope.marks.set(name, mark)
      return { epoch: scope.epoch, revision: scope.revision }
    },

    prune(id, upTo) {
      const scope = scopes.get(id)
      if (!scope) return 0
      const before = scope.marks.size
      // A new object, because earlier readings share the old one.
      const floors = { ...scope.floors }
      for (const [name, { revision }] of scope.marks) {
        const floor = floorOf(name)
        if (!floor || revision > upTo) continue
        floors[floor] = Math.max(floors[floor], revision)
        scope.marks.delete(name)
      }
      scope.floors = floors
      return before - scope.marks.size
    },

    reset(id) {
      for (const row of scopes.get(id)?.records.values() ?? []) remove(row)
      scopes.delete(id)
    },

    async *scopes() {
      yield* scopes.keys()
    },

    secret(id) {
      const scope = scopes.get(id)
      return scope && { epoch: scope.epoch, secret: scope.secret }
    },

    rewrap(id, expected, next) {
      const scope = scopes.get(id)
      if (!scope || scope.secret !== expected) return false
      scope.secret = next
      return true
    },

    get: (id, name) => find(id, name)?.bytes.slice(),

    swap(id, name, expected, next, options) {
      const scope = scopes.get(id)
      const previous = find(id, name)
      if (!scope || !isExpected(previous?.bytes, expected)) return false
      if (!next) {
        if (previous) remove(previous)
        return true
      }
      const charge = options?.budgeted ? next.length : 0
      kept.grow(id, charge - (previous?.charge ?? 0))
      expiries.cancel(previous?.expiry)
      const row: Row = { scope, name, bytes: new Uint8Array(next), charge, expiry: undefined }
      row.expiry = expiries.schedule(row, options?.lifetime)
      scope.records.set(name, row)
      return true
    },

    async *list(id, prefix) {
      const names = [...(scopes.get(id)?.records.keys() ?? [])].filter((name) => name.startsWith(prefix))
      for (const name of names.sort()) {
        const row = find(id, name)
        if (row) yield { name, bytes: row.bytes.slice() }
      }
    },
  }
}

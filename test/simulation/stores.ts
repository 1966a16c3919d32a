// The real memory store as each process sees it: through scheduled steps, and through whatever faults are set.
import { memory } from 'sameworld'
import type { EntryStore, EntryWrite, Store } from '../../src/stores/types.ts'
import type { Model } from './model.ts'
import { sabotageAuthority, storeFailure } from './sabotage.ts'
import type { Move, Role, StoreFault, World } from './schedule.ts'
import type { Process, Scheduler } from './scheduler.ts'

type Fault = Extract<Move, { do: 'break' }>
type Act = (fault: StoreFault | undefined) => any

const CHANGES_READS = new Set<StoreFault>(['stale', 'corrupt', 'misplaced'])

export class Stores {
  readonly #world: World
  readonly #scheduler: Scheduler
  readonly #model: Model
  readonly #real: ReturnType<typeof memory>
  readonly #scopes: string[] = []
  /** Every entry ever written, oldest first: what a stale or confused store can answer with. */
  readonly #written: { scope: string; name: string; write: EntryWrite }[] = []
  readonly #leases = new Set<string>()
  readonly #faults: Fault[] = []

  constructor(world: World, scheduler: Scheduler, model: Model) {
    this.#world = world
    this.#scheduler = scheduler
    this.#model = model
    const real = this.#memory()
    this.#real = { ...real, authority: sabotageAuthority(real.authority, world.sabotage) }
  }

  break(fault: Fault): void {
    this.#faults.push({ ...fault })
  }

  loseClock(index: number): void {
    const scope = this.#scopes[index]
    if (scope) this.#real.authority.reset(scope)
  }

  prune(index: number): void {
    const scope = this.#scopes[index]
    if (scope && this.#real.authority.prune(scope, Number.MAX_SAFE_INTEGER)) this.#model.reach('pruned marks')
  }

  /** The operator's own view of the authority's records, past every fault. */
  hasRecord(name: string): boolean {
    return this.#scopes.some((scope) => this.#real.authority.get(scope, name) !== undefined)
  }

  holdsLease(): boolean {
    return [...this.#leases].some((name) => this.hasRecord(name))
  }

  viewOf(process: Process): Store {
    const { deadline } = this.#world
    const { authority, artifacts } = this.#real
    const ask = (method: string, act: Act) => this.#call(process, 'authority', method, act)
    const askArtifacts = (method: string, act: Act) => this.#call(process, 'artifacts', method, act)
    return {
      entries: this.#entriesOf(process),
      authority: {
        name: 'simulated',
        deadline,
        lossy: false,
        durable: false,
        clock: (scope, names, unlessAt) => {
          const sent = this.#model.now()
          return ask('clock', (fault) => {
            if (fault === undefined) this.#model.authorityAnswered(process, sent)
            return authority.clock(scope, names, unlessAt)
          })
        },
        create: (scope, secret) => {
          if (!this.#scopes.includes(scope)) this.#scopes.push(scope)
          return ask('create', () => authority.create(scope, secret))
        },
        mark: (scope, names) => ask('mark', () => authority.mark(scope, names)),
        prune: (scope, revision) => ask('prune', () => authority.prune(scope, revision)),
        reset: (scope) => ask('reset', () => authority.reset(scope)),
        scopes: () => listed(() => ask('scopes', () => this.#scopes.filter((scope) => authority.secret(scope)))),
        secret: (scope) => ask('secret', () => authority.secret(scope)),
        rewrap: (scope, expected, next) => ask('rewrap', () => authority.rewrap(scope, expected, next)),
        get: (scope, name) => ask('get', () => authority.get(scope, name)),
        swap: (scope, name, expected, next, options) =>
          ask('swap', () => {
            const swapped = authority.swap(scope, name, expected, next, options)
            if (name.startsWith('l/')) this.#leases.add(name)
            if (!swapped && !expected && this.#leases.has(name)) this.#model.reach('lease held by another')
            return swapped
          }),
        list: (scope, prefix) => listed(() => ask('list', () => authority.list(scope, prefix))),
      },
      artifacts: {
        name: 'simulated',
        deadline,
        durable: false,
        get: (scope, name) => askArtifacts('get', (fault) => damaged(artifacts.get(scope, name), fault)),
        put: (scope, name, bytes) => askArtifacts('put', () => artifacts.put(scope, name, bytes)),
        delete: (scope, name) => askArtifacts('delete', () => artifacts.delete(scope, name)),
        list: (scope, prefix) => listed(() => askArtifacts('list', () => artifacts.list(scope, prefix))),
      },
    }
  }

  #entriesOf(process: Process): EntryStore {
    const { visibility, deadline } = this.#world
    const real = (visibility === 'local' && process.index > 0 ? this.#memory() : this.#real)
      .entries as Required<EntryStore>
    const ask = (method: string, act: Act) => this.#call(process, 'entries', method, act)
    return {
      name: 'simulated',
      deadline,
      visibility,
      touch: real.touch,
      onDrop: visibility === 'local' ? real.onDrop : undefined,
      get: (scope, name) =>
        ask('get', (fault) => {
          if (fault === 'stale') return this.#written.find((old) => old.name === name)?.write.bytes()
          if (fault !== 'misplaced') return damaged(real.get(scope, name), fault)
          return this.#written.findLast((old) => old.name !== name && old.name[0] === name[0])?.write.bytes()
        }),
      set: (scope, name, write) =>
        ask('set', () => {
          this.#written.push({ scope, name, write })
          if (visibility !== 'eventual') return real.set(scope, name, write)
          this.#scheduler.add(process, 'entries.set spread', () => real.set(scope, name, write), true)
          return true
        }),
      delete: (scope, name) => ask('delete', () => real.delete(scope, name)),
      list: (scope, prefix) => listed(() => ask('list', () => real.list(scope, prefix))),
    }
  }

  #memory() {
    return memory({ now: () => this.#scheduler.time })
  }

  #call(process: Process, role: Role, method: string, act: Act): any {
    const { slowAuthority, slowEntries, sabotage } = this.#world
    const attempt = (fault: StoreFault | undefined) => {
      if (fault === 'fail' || fault === 'hang') throw storeFailure(sabotage)
      const answer = act(fault)
      if (fault === 'unanswered') throw storeFailure(sabotage)
      return answer
    }
    if (!(role === 'authority' ? slowAuthority : slowEntries)) return attempt(this.#nextFault(process, role, method))

    return new Promise((resolve, reject) => {
      const reply = (settle: () => void) => this.#scheduler.add(process, `${role}.${method} reply`, settle)
      const apply = () => {
        const fault = this.#nextFault(process, role, method)
        if (fault === 'hang' && (this.#world.deadline || sabotage === 'stores hang with no deadline')) return
        try {
          const answer = attempt(fault)
          reply(() => resolve(answer))
        } catch (error) {
          reply(() => reject(error))
        }
      }
      this.#scheduler.add(process, `${role}.${method} apply`, apply, true)
    })
  }

  #nextFault(process: Process, role: Role, method: string): StoreFault | undefined {
    for (const fault of this.#faults) {
      if (fault.process !== process.index || fault.role !== role || fault.calls === 0) continue
      if (CHANGES_READS.has(fault.how) && method !== 'get') continue
      if (fault.after) {
        fault.after--
        continue
      }
      fault.calls--
      this.#model.disturb('store fault')
      this.#model.reach(`${role} ${fault.how}`)
      return fault.how
    }
    return undefined
  }
}

async function* listed(open: () => any): AsyncGenerator<any> {
  yield* await open()
}

function damaged(bytes: any, fault: StoreFault | undefined): Uint8Array | undefined {
  if (fault !== 'corrupt' || bytes === undefined) return bytes
  const middle = bytes.length >> 1
  return bytes.length % 3 === 0 ? bytes.subarray(0, middle) : bytes.with(middle, bytes[middle] ^ 1)
}

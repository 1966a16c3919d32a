// Authorities that break their contract on purpose. The other kinds of sabotage are mistakes in the calling program.
import { SameworldError } from '../../src/base/errors.ts'
import type { Authority } from '../../src/stores/types.ts'
import type { Sabotage } from './schedule.ts'

export function sabotageAuthority(real: Authority, sabotage: Sabotage | undefined): Authority {
  const withClock = (change: (clock: any, scope: string) => object): Authority => ({
    ...real,
    clock(scope, names) {
      const clock = real.clock(scope, names)
      return clock && { ...clock, ...change(clock, scope) }
    },
  })
  const swapsExcept = (prefix: string): Authority => ({
    ...real,
    swap: (scope, name, ...rest) => name.startsWith(prefix) || real.swap(scope, name, ...rest),
  })
  switch (sabotage) {
    case 'marks are dropped':
      return { ...real, mark: () => undefined }
    case 'clocks are read from a replica': {
      const before = new Map<string, number>()
      return withClock(({ revision }, scope) => {
        const lagging = before.get(scope) ?? revision
        before.set(scope, revision)
        return { revision: lagging }
      })
    }
    case 'a lost clock keeps its epoch':
      return {
        ...withClock(() => ({ epoch: 'fixed' })),
        secret: (scope) => real.secret(scope) && { ...(real.secret(scope) as any), epoch: 'fixed' },
      }
    case 'pruning raises no floor':
      return withClock(() => ({ floors: { entity: 0, key: 0 } }))
    case 'the authority stops its time':
      return withClock(() => ({ now: 1e12 }))
    case 'every lease is granted':
      return swapsExcept('l/')
    case 'the ledger drops records':
      return swapsExcept('d/')
    default:
      return real
  }
}

const REFUSED = new Error('connection refused')

export function storeFailure(sabotage: Sabotage | undefined): Error {
  return sabotage === 'failures look like a bad format'
    ? new SameworldError('store_format', 'Unknown format.')
    : REFUSED
}

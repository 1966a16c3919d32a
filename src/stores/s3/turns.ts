import { realHost } from '../../base/host.ts'
import { deferred } from '../../base/maybe.ts'

/**
 * Gives a function that runs the writes to one key in turn. Servers make racing conditional writes retry: S3 with a
 * 409, SeaweedFS on a lock with pauses that grow to many seconds. A write that hangs holds up the next for `patience`.
 */
export function turnsByKey(patience: number) {
  const lastTurns = new Map<string, Promise<void>>()

  return async <T>(key: string, write: () => Promise<T>): Promise<T> => {
    const before = lastTurns.get(key)
    const turn = deferred()
    const end = () => {
      turn.resolve()
      if (lastTurns.get(key) === turn.promise) lastTurns.delete(key)
    }
    lastTurns.set(key, turn.promise)
    await before
    const cancelTimer = realHost.after(patience, end)
    try {
      return await write()
    } finally {
      cancelTimer()
      end()
    }
  }
}

import { messageOf, SameworldError } from '../../base/errors.ts'
import { isPending } from '../../base/maybe.ts'
import { Workspace } from './workspace.ts'

const DAMAGED = /^MDB_(INVALID|CORRUPTED|PAGE_NOTFOUND)\b/

/** Gives a failure of the file system or of LMDB a code. */
export function storeError(dir: string, error: unknown): SameworldError {
  if (error instanceof SameworldError) return error
  const fix = DAMAGED.test(messageOf(error))
    ? 'A file is damaged. With the store closed, delete entries.mdb, which loses only entries. If that does not help, ' +
      'restore the directory from a backup or use a new one.'
    : 'Check that its disk has space and that this user may write there.'
  return new SameworldError('store_unavailable', `The store at ${dir} failed: ${messageOf(error)}. ${fix}`, {
    cause: error,
  })
}

/** One `disk()` call's use of a workspace. Every operation goes through `use`, so none can touch a closed file. */
export class Handle {
  readonly workspace: Workspace
  readonly #dir: string
  readonly #underWay = new Set<Promise<unknown>>()
  #closed: Promise<void> | undefined

  constructor(dir: string) {
    this.#dir = dir
    this.workspace = Workspace.acquire(dir)
  }

  use<T>(operation: () => T): T {
    if (this.#closed) throw new SameworldError('closed', `The store at ${this.#dir} is closed. Call disk() again.`)
    try {
      const result = operation()
      return isPending(result) ? (this.#track(result) as T) : result
    } catch (error) {
      throw storeError(this.#dir, error)
    }
  }

  /** Lets the operations under way finish. */
  close(): Promise<void> {
    this.#closed ??= Promise.allSettled(this.#underWay).then(() => this.workspace.release())
    return this.#closed
  }

  async #track(operation: Promise<unknown>): Promise<unknown> {
    this.#underWay.add(operation)
    try {
      return await operation
    } catch (error) {
      throw storeError(this.#dir, error)
    } finally {
      this.#underWay.delete(operation)
    }
  }
}

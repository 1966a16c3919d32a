import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { Batches } from './batches.ts'
import { identityOf, ifPresent, syncFolder } from './files.ts'
import type { Safety } from './lmdb.ts'
import { Records } from './records.ts'
import { Secrets } from './secrets.ts'
import { Table } from './table.ts'

const DURABLE_BATCH_BYTES = 8 * 2 ** 20

/** By the identity of the authority's file. Two LMDB handles on one file in one thread could wait for each other. */
const opened = new Map<string, Workspace>()

const identity = (dir: string) => identityOf(join(dir, 'authority.mdb'))

/**
 * A store directory's open files, shared by every `disk()` on it in this thread. There are three tables because there
 * are three needs: the authority must lose nothing, entries must be cheap to write yet outlive a power cut, and a lease
 * must cost microseconds and is worthless once every process has ended.
 */
export class Workspace {
  readonly authority: Table
  readonly entries: Table
  readonly records: Records
  readonly leases: Records
  readonly secrets: Secrets
  /** Changes to the authority, acknowledged once flushed. */
  readonly durably = new Batches((changes) => this.commit(changes), DURABLE_BATCH_BYTES)
  /** Flushed before the commit under way, since its rows name files in them. */
  readonly changedFolders = new Set<string>()
  readonly partsFolder: string
  /** Parts that are still being written. */
  readonly draftsFolder: string
  readonly #tables: Table[] = []
  readonly #identity: string
  #users = 0

  static acquire(dir: string): Workspace {
    const workspace = opened.get(identity(dir)) ?? new Workspace(dir)
    opened.set(workspace.#identity, workspace)
    workspace.#users++
    return workspace
  }

  private constructor(dir: string) {
    const open = (name: string, safety: Safety) => {
      const table = new Table(join(dir, name), safety)
      this.#tables.push(table)
      return table
    }
    this.partsFolder = join(dir, 'artifacts')
    this.draftsFolder = join(dir, 'drafts')
    try {
      this.authority = open('authority.mdb', 'synced')
      this.records = new Records(this.authority)
      this.secrets = new Secrets(join(dir, 'keys'), this.authority)
      this.authority.write(() => {
        this.secrets.shredRetired()
        if (!this.authority.join()) return
        // Nobody else has the store open, so these are left over, and a power cut may have corrupted the leases.
        for (const path of [join(dir, 'leases.mdb'), this.draftsFolder]) rmSync(path, { recursive: true, force: true })
      })
      this.leases = new Records(open('leases.mdb', 'unsynced'))
      this.entries = open('entries.mdb', 'ordered')
      this.#identity = identity(dir)
    } catch (error) {
      void this.#close()
      throw error
    }
  }

  /** Changes the authority and flushes it. Every writer takes the leases' lock first, so one lock orders them all. */
  commit<T>(change: () => T): T {
    return this.leases.table.write(() =>
      this.authority.write(() => {
        this.records.sweep()
        const result = change()
        for (const folder of this.changedFolders) ifPresent(() => syncFolder(folder))
        this.changedFolders.clear()
        return result
      }),
    )
  }

  async release(): Promise<void> {
    await this.durably.idle()
    if (--this.#users > 0) return
    opened.delete(this.#identity)
    await this.#close()
  }

  /** The authority goes last: while it is open, other processes know that this one is here. */
  async #close(): Promise<void> {
    for (const table of this.#tables.toReversed()) await table.close()
  }
}

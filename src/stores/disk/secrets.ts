import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { SameworldError } from '../../base/errors.ts'
import type { ScopeSecret } from '../types.ts'
import { ifPresent, makeFolder, shred, writeDurably } from './files.ts'
import { type Head, readHead } from './heads.ts'
import type { Table } from './table.ts'

const RETIRED = 'd'

/** Ties a file to one head, so that a damaged, half-written or later one is never taken for the secret. */
const checksum = ({ epoch, generation }: Head, secret: string) =>
  createHash('sha256').update(`${epoch} ${generation} ${secret}`).digest('hex')

/**
 * Scope secrets, in files of their own because LMDB keeps deleted bytes. A scope alternates between two files: the new
 * secret is durable before the head names it, and the old one is shredded after. Files change only under the write lock.
 */
export class Secrets {
  readonly #folder: string
  readonly #table: Table

  constructor(folder: string, table: Table) {
    this.#folder = folder
    this.#table = table
  }

  read(scope: string): ScopeSecret | undefined {
    const currentHead = () => this.#table.read(() => readHead(this.#table, scope))
    for (let head = currentHead(); head; ) {
      const content = ifPresent(() => readFileSync(this.#path(scope, (head as Head).generation), 'utf8')) ?? ''
      const secret = content.slice(content.indexOf('\n') + 1)
      if (content === `${checksum(head, secret)}\n${secret}`) return { epoch: head.epoch, secret }
      // Another process may have replaced it since the head was read.
      const latest = currentHead()
      if (latest?.epoch === head.epoch && latest.generation === head.generation) {
        throw new SameworldError(
          'corrupt_record',
          `The key file ${this.#path(scope, head.generation)} is missing or damaged, so its tenant's data cannot be ` +
            'read. Restore the file from a backup, or erase the tenant.',
        )
      }
      head = latest
    }
    return undefined
  }

  /** Call it in the transaction that writes `head`. */
  write(scope: string, head: Head, secret: string): void {
    makeFolder(this.#folder)
    shred(this.#path(scope, head.generation))
    writeDurably(this.#path(scope, head.generation), `${checksum(head, secret)}\n${secret}`)
  }

  /** Call it in the transaction that makes a secret obsolete. If the process then dies, the next to open shreds it. */
  retire(scope: string): void {
    this.#table.put([RETIRED, scope], [])
  }

  /** Call it in a transaction of its own. */
  shredRetired(): void {
    for (const key of this.#table.under([RETIRED])) {
      const scope = key[1] as string
      const head = readHead(this.#table, scope)
      for (const generation of head ? [head.generation + 1] : [0, 1]) shred(this.#path(scope, generation))
      this.#table.remove(key)
    }
  }

  #path(scope: string, generation: number): string {
    return join(this.#folder, `key-${scope}.${generation % 2}`)
  }
}

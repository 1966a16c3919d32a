import { type Deferred, deferred } from '../../base/maybe.ts'
import type { Authority, Stamp } from '../types.ts'
import { type Database, type Queryable, type Row, rowsOf } from './database.ts'

const MARKS_PER_COMMIT = 256

interface Waiting {
  /** As one text. */
  readonly names: string
  readonly stamp: Deferred<Stamp | undefined>
}

/** Makes one mark for each text of names, in order. Gives a row for each, or none when the scope has no clock. */
const markSql = (schema: string) => `
  SELECT head.epoch, head.revision
  FROM unnest($2::text[]) AS asked (names), ${schema}.mark($1, string_to_array(asked.names, ' '), $3) AS head
  ORDER BY head.revision`

const stampOf = (row: Row | undefined): Stamp | undefined => row && { epoch: String(row[0]), revision: Number(row[1]) }

/**
 * A scope's marks all wait for one row, so they use one connection: those that arrive during a commit share the next.
 * A tenant held up by a long transaction then cannot take the whole pool from the others.
 */
export function groupedMarks(database: Database, patience: number): Authority['mark'] {
  const queues = new Map<string, Waiting[]>()

  async function drain(scope: string, queue: Waiting[]): Promise<void> {
    queues.set(scope, queue)
    while (queue.length > 0) {
      const group = queue.splice(0, MARKS_PER_COMMIT)
      try {
        const rows = await database.rows(markSql(database.schema), [scope, group.map(({ names }) => names), patience])
        for (const [index, { stamp }] of group.entries()) stamp.resolve(stampOf(rows[index]))
      } catch (error) {
        for (const { stamp } of group) stamp.reject(error)
      }
    }
    queues.delete(scope)
  }

  return (scope, names) => {
    const waiting: Waiting = { names: names.join(' '), stamp: deferred() }
    const queue = queues.get(scope)
    if (queue) queue.push(waiting)
    else drain(scope, [waiting])
    return waiting.stamp.promise
  }
}

/** Marks on the user's connection, under their timeouts. Errors stay as pg raised them, for their retry logic. */
export function markWithin(database: Database, client: Queryable): Authority['mark'] {
  return async (scope, names) => {
    await database.prepareFor(client)
    const [row] = await rowsOf(client, markSql(database.schema), [scope, [names.join(' ')], null])
    return stampOf(row)
  }
}

import type { Pool } from 'pg'
import { checkFormat, closedError, loadPeer, untilDone } from '../adapter.ts'
import { schemaSql } from './schema.ts'

/** A pg `Client`, `PoolClient` or `Pool`. Named by shape, so that any copy of pg fits. */
export interface Queryable {
  query(config: { text: string; values?: unknown[] }): Promise<{ rows: unknown[] }>
}

/** Columns as the server's text, whatever parsers the user has set on pg. */
export type Row = readonly (string | null)[]
const AS_TEXT = { rowMode: 'array', binary: false, types: { getTypeParser: () => String } }

/** A serialization failure or a deadlock: the statement did nothing, and can run again. */
const TRY_AGAIN = ['40001', '40P01']
const MOST_ATTEMPTS = 50
/** The schema, a table or a function is not there. */
const SCHEMA_GONE = ['3F000', '42P01', '42883']
/** A connection is given up after this many deadlines without an answer, so that dead ones cannot fill the pool. */
const ABANDON_AFTER = { statement: 10, upkeep: 60 }

const codeOf = (error: unknown) => String((error as { code?: unknown } | undefined)?.code)

export async function rowsOf(
  client: Queryable,
  text: string,
  values: unknown[] = [],
  timeout?: number,
): Promise<Row[]> {
  const query = { text, values, query_timeout: timeout, ...AS_TEXT }
  return (await client.query(query)).rows as Row[]
}

/** A pool, ours or the user's, and the schema in it. */
export class Database {
  /** Quoted, for use in SQL. */
  readonly schema: string
  readonly deadline: number
  readonly #source: string | Queryable
  #ownPool: Pool | undefined
  #closing: Promise<void> | undefined
  #hasSchema = false
  #preparing: Promise<void> | undefined

  constructor(source: string | Queryable, schema: string, deadline: number) {
    this.#source = source
    this.schema = `"${schema}"`
    this.deadline = deadline
  }

  async rows(text: string, values: unknown[], kind: keyof typeof ABANDON_AFTER = 'statement'): Promise<Row[]> {
    if (this.#closing) throw closedError('postgres')
    const pool = await this.#pool()
    if (!this.#hasSchema) await this.#prepare(pool)
    for (let attempt = 1; ; attempt++) {
      try {
        return await rowsOf(pool, text, values, this.#timeout(kind))
      } catch (error) {
        if (SCHEMA_GONE.includes(codeOf(error))) this.#hasSchema = false
        if (!TRY_AGAIN.includes(codeOf(error)) || attempt === MOST_ATTEMPTS) throw withoutRow(error)
      }
    }
  }

  /** The first column of the first row. */
  async value(text: string, values: unknown[], kind?: keyof typeof ABANDON_AFTER): Promise<string | undefined> {
    return (await this.rows(text, values, kind))[0]?.[0] ?? undefined
  }

  /** Looks through the user's own connection first: their transactions may hold all that the pool has. */
  async prepareFor(client: Queryable): Promise<void> {
    if (this.#closing) throw closedError('postgres')
    if (!this.#hasSchema && !(await this.#findSchema(client))) await this.#prepare(await this.#pool())
  }

  readonly close = (): Promise<void> => {
    this.#closing ??= this.#endPool()
    return this.#closing
  }

  /** A frozen server never lets its connections end, so the wait for them is limited. */
  #endPool(): Promise<void> {
    return new Promise((resolve) => {
      if (!this.#ownPool) return resolve()
      setTimeout(resolve, this.deadline).unref()
      this.#ownPool.end(() => resolve())
    })
  }

  readonly #pool = untilDone(async (): Promise<Queryable> => {
    if (typeof this.#source !== 'string') return this.#source
    const { default: pg } = await loadPeer('pg', import('pg'))
    if (this.#closing) throw closedError('postgres')
    this.#ownPool = new pg.Pool({
      connectionString: this.#source,
      fallback_application_name: 'sameworld',
      connectionTimeoutMillis: this.#timeout('statement'),
      keepAlive: true,
      allowExitOnIdle: true,
    })
    // The pool drops an idle connection that breaks, and would end the process if nobody listened.
    return this.#ownPool.on('error', () => {})
  })

  #timeout(kind: keyof typeof ABANDON_AFTER): number {
    return Math.min(ABANDON_AFTER[kind] * Math.max(this.deadline, 1000), 2 ** 31 - 1)
  }

  #prepare(pool: Queryable): Promise<void> {
    this.#preparing ??= this.#createSchema(pool).finally(() => {
      this.#preparing = undefined
    })
    return this.#preparing
  }

  async #createSchema(pool: Queryable): Promise<void> {
    if (await this.#findSchema(pool)) return
    try {
      await rowsOf(pool, schemaSql(this.schema), [], this.#timeout('statement'))
      this.#hasSchema = true
    } catch (error) {
      if (!(await this.#findSchema(pool))) throw error
    }
  }

  async #findSchema(client: Queryable): Promise<boolean> {
    const first = async (text: string) => (await rowsOf(client, text, [], this.#timeout('statement')))[0]?.[0]
    if (!(await first(`SELECT to_regprocedure('${this.schema}.store_format()')`))) return false
    checkFormat(Number(await first(`SELECT ${this.schema}.store_format()`)), 'postgres')
    this.#hasSchema = true
    return true
  }
}

/** The detail of an error may quote a row, which may hold a scope's key. */
function withoutRow(error: unknown): unknown {
  if (error instanceof Error && 'detail' in error) error.detail = undefined
  return error
}

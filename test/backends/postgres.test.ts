import { randomUUID } from 'node:crypto'
import pg from 'pg'
import { memory } from 'sameworld'
import { postgres } from 'sameworld/postgres'
import { describe, expect, onTestFinished, test } from 'vitest'
import { realHost } from '../../src/base/host.ts'
import { checkVia, resolveStore } from '../../src/stores/roles.ts'
import { collect } from '../promises/world.ts'
import { needsPgBouncer, needsPostgres, startPgBouncer, startPostgres } from '../support/servers/postgres.ts'
import { until } from '../support/servers/process.ts'
import { bytes, cacheOn, closeStore, countingTask, forTest, PATIENT, serving } from './serving.ts'

const acme = { tenant: 'acme' }
const newSchema = () => `s${randomUUID().slice(0, 8)}`

function open(source, options = {}) {
  const store = postgres(source, { ...PATIENT, schema: newSchema(), ...options })
  onTestFinished(async () => void (await closeStore(store)))
  return store
}

describe.runIf(needsPostgres('Postgres'))('Postgres', () => {
  const server = serving(startPostgres)

  /** A price in the user's own table, a task that reads it, and a transaction that is about to change it. */
  async function shop({ url }, { isolation = 'READ COMMITTED', ...options } = {}) {
    const table = newSchema()
    await server.query(`CREATE TABLE ${table} AS SELECT 'old' AS price`)
    const store = open(url, options)
    await store.authority.clock('s', [])
    const cache = cacheOn(store)
    const task = cache.derived('price', {
      versions: { code: 1 },
      async compute(_, run) {
        run.dependsOn('price')
        return (await server.query(`SELECT price FROM ${table}`))[0].price
      },
    })
    const client = new pg.Client(url)
    onTestFinished(() => client.end())
    await client.connect()
    await client.query(`BEGIN ISOLATION LEVEL ${isolation}`)
    await client.query(`UPDATE ${table} SET price = 'new'`)
    const invalidate = () => cache.invalidate(acme, { entity: 'price' }, { via: store.within(client) })
    return { client, cache, invalidate, price: (input = 1) => task.lookup(acme, input) }
  }

  function joinsTransactions(at) {
    test.each([
      ['COMMIT', { value: 'new', cache: 'miss' }],
      ['ROLLBACK', { value: 'old', cache: 'hit' }],
    ])("an invalidation in the user's transaction follows its %s, and holds up no lookup", async (ending, after) => {
      const { client, invalidate, price } = await shop(at)
      await price(1)
      await invalidate()
      expect(await price(1)).toMatchObject({ value: 'old', cache: 'hit' })
      expect(await price(2)).toMatchObject({ value: 'old', cache: 'miss' })
      await client.query(ending)
      expect([await price(1), await price(2)]).toMatchObject([after, after])
    })

    test("a tenant's first lookup waits for such a transaction", async () => {
      const { client, invalidate, price } = await shop(at)
      await invalidate()
      const first = price()
      await until('it waits', async () => (await server.query('SELECT FROM pg_locks WHERE NOT granted')).length)
      await client.query('COMMIT')
      expect([await first, await price()]).toMatchObject([{ value: 'new' }, { value: 'new', cache: 'hit' }])
    })

    test('or, past its deadline, computes and stores nothing', async () => {
      const { client, invalidate, price } = await shop(at, { deadline: 300 } as any)
      await invalidate()
      expect(await price()).toMatchObject({ value: 'old', cache: 'bypass' })
      await client.query('COMMIT')
      expect(await price()).toMatchObject({ value: 'new' })
    })

    test('a transaction whose snapshot hides the clock fails, and does not skip the mark', async () => {
      const { invalidate, price } = await shop(at, { isolation: 'REPEATABLE READ' })
      await price()
      await expect(invalidate()).rejects.toMatchObject({ code: 'store_unavailable', cause: { code: '40001' } })
    })

    test("invalidations that wait for such a transaction leave connections for other tenants' lookups", async () => {
      const { client, cache, invalidate, price } = await shop(at)
      await price()
      await invalidate()
      const waiting = Array.from({ length: 50 }, (_, n) => cache.invalidate(acme, { entity: `order:${n}` }))
      await until('they wait', async () => (await server.query('SELECT FROM pg_locks WHERE NOT granted')).length)
      expect(await countingTask(cache).lookup({ tenant: 'other' }, 1)).toMatchObject({ cache: 'miss' })
      await client.query('COMMIT')
      await Promise.all(waiting)
    })

    test('twelve stores set up one schema at once', async () => {
      const schema = newSchema()
      const stores = Array.from({ length: 12 }, () => open(at.url, { schema }))
      const created = await Promise.all(stores.map(({ authority }) => authority.create('s', 'secret')))
      expect(created.filter(Boolean)).toHaveLength(1)
    })
  }

  describe('directly', () => joinsTransactions(server))
  describe.runIf(needsPgBouncer('PgBouncer'))('behind PgBouncer', () =>
    joinsTransactions(serving(() => startPgBouncer(server))),
  )

  test("the user's pool stays open, and a transaction that holds all of it can still invalidate", async () => {
    const schema = newSchema()
    const task = countingTask(cacheOn(open(server.url, { schema })))
    await task(acme, 1)
    const pool = new pg.Pool({ connectionString: server.url, max: 1 })
    const store = open(pool, { schema })
    const cache = cacheOn(store)
    const client = await pool.connect()
    await cache.invalidate(acme, { all: true }, { via: store.within(client) })
    client.release()
    await cache.close()
    expect(await task(acme, 1)).toBe(2)
    expect((await pool.query('SELECT 1 AS one')).rows).toEqual([{ one: 1 }])
    await pool.end()
  })

  test('a role that owns its schema needs no other right', async () => {
    await server.query('CREATE ROLE app LOGIN; CREATE SCHEMA granted AUTHORIZATION app')
    const { authority } = open(server.url.replace('postgres@', 'app@'), { schema: 'granted' })
    expect(await authority.create('s', 'secret')).toBe(true)
  })

  test("the user's tables are never taken over", async () => {
    await server.query('CREATE SCHEMA taken; CREATE TABLE taken.entries AS SELECT 1 AS theirs')
    await expect(open(server.url, { schema: 'taken' }).authority.clock('s', [])).rejects.toThrow('already exists')
    expect(await server.query("SELECT tablename FROM pg_tables WHERE schemaname = 'taken'")).toEqual([
      { tablename: 'entries' },
    ])
  })

  test('a dropped schema comes back empty', async () => {
    const task = countingTask(cacheOn(open(server.url, { schema: 'dropped' })))
    await task(acme, 1)
    await server.query('DROP SCHEMA dropped CASCADE')
    expect(await task(acme, 1)).toBe(2)
    await until('it hits again', async () => (await task.lookup(acme, 1)).cache === 'hit')
  })

  test('a schema of a newer format is refused', async () => {
    await server.query(
      "CREATE SCHEMA newer; CREATE FUNCTION newer.store_format() RETURNS int LANGUAGE sql AS 'SELECT 2'",
    )
    const task = countingTask(cacheOn(open(server.url, { schema: 'newer' })))
    await expect(task(acme, 1)).rejects.toMatchObject({ code: 'store_format' })
  })

  test('later writes free expired rows', async () => {
    const { entries, authority } = open(server.url, { schema: 'swept' })
    await authority.create('s', 'secret')
    const write = async (name, lifetime?) => {
      await entries.set('s', name, { bytes: () => bytes('x'), size: 1, cost: 1, lifetime })
      await authority.swap('s', name, undefined, bytes('x'), { lifetime })
    }
    await write('brief', 1)
    await until('it has expired', async () => !(await authority.get('s', 'brief')))
    await write('kept')
    expect(await server.query('SELECT name FROM swept.entries UNION SELECT name FROM swept.records')).toEqual([
      { name: 'kept' },
    ])
  })

  test('a standby answers nothing as an authority', async () => {
    await open(server.url, { schema: 'copied' }).authority.create('s', 'secret')
    const { authority } = open((await forTest(startPostgres(server))).url, { schema: 'copied' })
    for (const scope of ['s', 'unknown']) {
      await expect(authority.clock(scope, [])).rejects.toThrow('standby')
      await expect(authority.secret(scope)).rejects.toThrow('standby')
      await expect(authority.get(scope, 'a')).rejects.toThrow('standby')
      await expect(collect(authority.list(scope, ''))).rejects.toThrow('standby')
    }
    await expect(collect(authority.scopes())).rejects.toThrow('standby')
  })

  test('in an outage, evidence computes once in the process, decisions refuse and invalidation rejects', async () => {
    const dying = await forTest(startPostgres())
    const cache = cacheOn(open(dying.url))
    const task = countingTask(cache)
    const live = () => ({ policy: 1, environment: 1, approval: 1 })
    const decide = cache.decision('decide', { versions: { code: 1 }, live, recheck: () => true, compute: () => 'yes' })
    expect([await task(acme, 1), await decide(acme, 1)]).toEqual([1, 'yes'])
    await dying.kill()
    await expect(cache.invalidate(acme, { all: true })).rejects.toMatchObject({ code: 'store_unavailable' })
    expect(await decide.lookup(acme, 1)).toMatchObject({ state: 'upstream_unavailable' })
    expect(await Promise.all(Array.from({ length: 20 }, () => task(acme, 1)))).toEqual(Array(20).fill(2))
  })

  test('a transaction cannot carry an invalidation for a cache with another authority', () => {
    const [store, other] = [open(server.url), open(server.url)]
    const via = store.within(new pg.Client(server.url))
    const check = (cacheStore) => () => checkVia(via, resolveStore(cacheStore, realHost))
    expect(check(store)).not.toThrow()
    expect(check(other)).toThrow("this cache's authority")
    expect(check(memory())).toThrow("this cache's authority")
  })
})

import { postgres } from 'sameworld/postgres'
import { redis } from 'sameworld/redis'
import { describe, expect, it, onTestFinished } from 'vitest'
import { chat, HIT } from '../fetch/support.ts'
import { needsPostgres, startPostgres } from '../support/servers/postgres.ts'
import { needsRedis, startRedis } from '../support/servers/redis.ts'
import { setUp } from './support.ts'

describe('two gateways', () => {
  it.runIf(needsRedis('the gateway on Redis'))('agree on tenants again after Redis loses everything', async () => {
    const server = await startRedis()
    onTestFinished(server.stop)
    const a = await setUp({ store: redis(server.url) })
    await a.ask()
    await server.command('flushall')
    const b = await setUp({ store: redis(server.url), provider: a.provider })
    const { text } = await b.ask()
    expect(await a.ask()).toMatchObject({ status: HIT, text })
    await expect(a.gateway.tokens.create('acme')).rejects.toMatchObject({ code: 'unsafe_store' })
  })

  it.runIf(needsPostgres('the gateway on Postgres'))('share tokens on Postgres', async () => {
    const server = await startPostgres()
    onTestFinished(server.stop)
    const upstream = { key: 'sk-held' }
    const a = await setUp({ store: postgres(server.url), upstream })
    const b = await setUp({ store: postgres(server.url), upstream, provider: a.provider })
    const { token: key, id } = await a.gateway.tokens.create('acme', { ttl: '1h' })
    await a.ask(chat(), { key })
    expect((await b.ask(chat(), { key })).status).toBe(HIT)
    await a.gateway.tokens.revoke(id)
    expect((await b.ask(chat(), { key })).code).toBe(401)
  })
})

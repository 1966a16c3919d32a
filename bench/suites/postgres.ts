// Hits on a Postgres server that this suite starts. See ../remote.ts for the job.
import KeyvPostgres from '@keyv/postgres'
import { Keyv } from 'keyv'
import { postgres } from 'sameworld/postgres'
import { needsPostgres, startPostgres } from '../../test/support/servers/postgres.ts'
import { report } from '../harness.ts'
import { COLD, hits, keyOf, type Open, sameworld, WARM } from '../remote.ts'

if (!needsPostgres('the Postgres benchmark')) process.exit()

const server = await startPostgres()
const store = postgres(server.url)
const keyv = new Keyv({ store: new KeyvPostgres({ uri: server.url }) })

const peer: Open = (compute) => async (question) => {
  const key = keyOf(question)
  return (await keyv.get(key)) ?? keyv.set(key, await compute())
}

const caches = { sameworld: sameworld(store), '@keyv/postgres': peer }

try {
  report('Hits on Postgres', [
    await hits({ name: 'warm local tier', entries: WARM, target: 2, caches }),
    await hits({ name: 'warm, 100 tenants', entries: WARM, tenants: 100, caches }),
    await hits({ name: 'cold local tier', entries: COLD, caches }),
  ])
} finally {
  await Promise.all([store.entries.close?.(), keyv.disconnect()])
  await server.stop()
}

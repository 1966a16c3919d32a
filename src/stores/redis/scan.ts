import type { Cluster, Redis } from 'ioredis'
import { type Client, type Connection, isCluster } from './connection.ts'

const CLUSTER_SLOTS = 16_384

/** Pages of the keys that start with `start`, without that start, from every master. Fails rather than miss one. */
export async function* scanKeys(connection: Connection, start: string): AsyncIterable<string[]> {
  const { masters, fullStart } = await connection.use(async (client) => ({
    masters: await mastersOf(client),
    // ioredis adds its own prefix to keys, but not to patterns.
    fullStart: (client.options.keyPrefix ?? '') + start,
  }))
  const pattern = `${fullStart.replace(/[\\*?[\]]/g, '\\$&')}*`
  const seen = new Set<string>()
  for (const { node, state } of masters) {
    let cursor = '0'
    do {
      const [next, keys] = await connection.use(() => node.scan(cursor, 'MATCH', pattern, 'COUNT', 2000))
      cursor = next
      yield keys.filter((key) => !seen.has(key) && seen.add(key)).map((key) => key.slice(fullStart.length))
    } while (cursor !== '0')
    // A cursor means nothing to the server that follows a restart or a failover.
    if ((await connection.use(() => replicationId(node))) !== state) throw new Error('the master changed during a scan')
  }
}

async function mastersOf(client: Client): Promise<{ node: Redis; state: string }[]> {
  const nodes = isCluster(client) ? await clusterMasters(client) : [client]
  return Promise.all(nodes.map(async (node) => ({ node, state: await replicationId(node) })))
}

/** Each node is asked which slots it serves, since the client's own map may be out of date. */
async function clusterMasters(cluster: Cluster): Promise<Redis[]> {
  await new Promise<void>((resolve, reject) =>
    cluster.refreshSlotsCache((error) => (error ? reject(error) : resolve())),
  )
  const nodes = cluster.nodes('master')
  const served = new Set<number>()
  for (const view of await Promise.all(nodes.map((node) => node.cluster('NODES')))) {
    const ownLine = /^.*myself.*$/m.exec(String(view))?.[0] ?? ''
    for (const range of ownLine.trim().split(' ').slice(8)) {
      if (range.startsWith('[')) throw new Error('the Cluster is moving a slot, so its keys cannot all be listed')
      const [first = 0, last = first] = range.split('-').map(Number)
      for (let slot = first; slot <= last; slot++) served.add(slot)
    }
  }
  if (served.size < CLUSTER_SLOTS) throw new Error('some slots of the Cluster have no master')
  return nodes
}

async function replicationId(node: Redis): Promise<string> {
  const replication = await node.info('replication')
  if (!replication.includes('role:master')) throw new Error('the server is a replica, which may lack keys')
  return /master_replid:(\w+)/.exec(replication)?.[1] ?? ''
}

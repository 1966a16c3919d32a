import { Redis } from 'ioredis'
import { needs } from '../needs.ts'
import { findProgram, freePorts, HOW_TO_INSTALL, LOOPBACK, launch, scratchFolder, until } from './process.ts'

type Program = 'redis-server' | 'valkey-server'

export const needsRedis = (suite: string, program: Program = 'redis-server') =>
  needs(findProgram(program), suite, `${program} is missing: ${HOW_TO_INSTALL}`)

export type RedisServer = Awaited<ReturnType<typeof startRedis>>

export async function startRedis(args: (string | number)[] = [], program: Program = 'redis-server') {
  const [port] = (await freePorts(1)) as [number]

  /** One command on a connection of its own, so that it works across restarts. */
  async function command(name: string, ...values: (string | number)[]): Promise<string> {
    const client = new Redis(port, LOOPBACK, { retryStrategy: () => null }).on('error', () => {})
    return String(await client.call(name, ...values).finally(() => client.disconnect()))
  }

  const server = await launch({
    program: findProgram(program) ?? program,
    args: ['--bind', LOOPBACK, '--port', port, '--save', '', '--repl-diskless-sync-delay', 0, ...args],
    folder: scratchFolder('redis'),
    isReady: () => command('ping'),
  })

  /** Makes this server a replica, and waits for its first copy. */
  async function follow(master: { port: number }): Promise<void> {
    await command('replicaof', LOOPBACK, master.port)
    await until('the replica is in step', async () => (await command('info')).includes('master_link_status:up'))
  }

  return { ...server, port, url: `redis://${LOOPBACK}:${port}`, command, follow }
}

/** Three masters. */
export async function startRedisCluster() {
  const buses = await freePorts(3)
  const nodes = await Promise.all(buses.map((bus) => startRedis(['--cluster-enabled', 'yes', '--cluster-port', bus])))
  const seed = nodes[0] as RedisServer
  for (const [index, node] of nodes.entries()) {
    await node.command('cluster', 'addslotsrange', index * 5462, Math.min(index * 5462 + 5461, 16_383))
    await node.command('cluster', 'set-config-epoch', index + 1)
  }
  for (const node of nodes.slice(1)) await node.command('cluster', 'meet', LOOPBACK, seed.port, buses[0] as number)
  const whole = async () => {
    for (const node of nodes) {
      await until('the Cluster is whole', async () =>
        (await node.command('cluster', 'info')).includes('cluster_state:ok'),
      )
    }
  }
  await whole()
  return { nodes, whole, url: seed.url, stop: () => Promise.all(nodes.map((node) => node.stop())) }
}

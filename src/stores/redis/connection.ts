import type { Cluster, Redis, RedisOptions } from 'ioredis'
import { messageOf, SameworldError } from '../../base/errors.ts'
import { checkFormat, closedError, loadPeer, untilDone } from '../adapter.ts'
import type { Script } from './scripts.ts'

export type Client = Redis | Cluster
export type Argument = string | number | Buffer

/** ioredis has these but no types for them. Its `callBuffer` ends the process under `enableAutoPipelining`. */
type Scripting = Record<'evalshaBuffer' | 'evalBuffer', (values: Argument[]) => Promise<unknown>>

/** A call is never queued or sent twice. The next call reconnects, as a timer for that would keep the process alive. */
const OWN_CLIENT = {
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  lazyConnect: true,
  retryStrategy: null,
  // After a failover, the address may lead to the new master.
  reconnectOnError: (error: Error) => error.message.startsWith('READONLY'),
} satisfies RedisOptions

/** A connection that owes answers and stays silent for this many deadlines is replaced: its peer may be gone. */
const SILENT_DEADLINES = 5
const SLOTS_REFRESH_MS = 2000

export const isCluster = (client: Client): client is Cluster => client.isCluster

/** A client, ours or the user's, that is handed commands only while it is connected. */
export class Connection {
  readonly #source: string | Client
  readonly #deadline: number
  #client: Client | undefined
  #identified = false
  #closed = false
  #connecting: Promise<void> | undefined
  #lastError: unknown
  /** Our own sockets do not keep the process alive. This does, while a call is under way. */
  #silenceTimer: NodeJS.Timeout | undefined
  #slotsTimer: NodeJS.Timeout | undefined
  #calls = 0

  constructor(source: string | Client, deadline: number) {
    this.#source = source
    this.#deadline = deadline
    if (typeof source !== 'string') this.#client = source
  }

  /** How many scopes or entries one command may name. In a Cluster, each may be on another server. */
  keysPerCommand(onOneServer: number): number {
    return this.#identified && this.#client?.isCluster === false ? onOneServer : 1
  }

  async use<T>(command: (client: Client) => Promise<T>): Promise<T> {
    if (this.#calls++ === 0) this.#silenceTimer?.ref()
    try {
      if (this.#closed) throw closedError('redis')
      if (!this.#identified) await this.#identify()
      const client = this.#client as Client
      if (client.status !== 'ready') await this.#connected(client)
      return await command(client)
    } catch (error) {
      const format = /SAMEWORLD_FORMAT (\d+)/.exec(messageOf(error))
      if (format) checkFormat(Number(format[1]), 'redis')
      throw withoutArguments(error)
    } finally {
      if (--this.#calls === 0) this.#silenceTimer?.unref()
    }
  }

  /** Text in the reply comes as bytes. */
  run(script: Script, keys: readonly string[], values: readonly Argument[] = []): Promise<unknown> {
    return this.use(async (given) => {
      const client = given as Client & Scripting
      try {
        return await client.evalshaBuffer([script.sha, keys.length, ...keys, ...values])
      } catch (error) {
        if (!messageOf(error).startsWith('NOSCRIPT')) throw error
        return client.evalBuffer([script.source, keys.length, ...keys, ...values])
      }
    })
  }

  readonly close = (): void => {
    this.#closed = true
    clearInterval(this.#silenceTimer)
    clearInterval(this.#slotsTimer)
    // Ending a connection twice leaves a timer behind.
    if (typeof this.#source === 'string' && this.#client?.status !== 'end') this.#client?.disconnect()
  }

  /** Connects, and finds out whether the server is part of a Cluster. */
  readonly #identify = untilDone(async () => {
    if (typeof this.#source === 'string' && !this.#client) {
      const { Redis } = await loadIoredis()
      this.#own(new Redis(this.#source, OWN_CLIENT))
    }
    const client = this.#client as Client
    if (client.status !== 'ready') await this.#connected(client)
    if (!isCluster(client)) {
      // ioredis carries on in database 0 when the server refuses the one in the URL.
      if (typeof this.#source === 'string' && client.options.db) await client.select(client.options.db)
      if ((await client.info('cluster')).includes('cluster_enabled:1')) await this.#joinCluster(client)
    }
    this.#identified = true
  })

  async #joinCluster(seed: Redis): Promise<void> {
    if (typeof this.#source !== 'string') {
      const message = 'The client given to redis() reaches one node of a Cluster. Pass an ioredis Cluster, or a URL.'
      throw new SameworldError('invalid_option', message)
    }
    const { Cluster } = await loadIoredis()
    const { host, port, username, password, tls, family } = seed.options
    seed.disconnect()
    const cluster = new Cluster([{ host, port }], {
      lazyConnect: true,
      enableOfflineQueue: false,
      clusterRetryStrategy: () => null,
      redisOptions: { username, password, tls, family, autoResendUnfulfilledCommands: false },
      // A certificate names the host, not its address.
      ...(tls && { dnsLookup: (address, done) => done(null, address) }),
    })
    this.#own(cluster)
    const refresh = () => cluster.status === 'ready' && cluster.refreshSlotsCache()
    this.#slotsTimer = setInterval(refresh, SLOTS_REFRESH_MS).unref()
  }

  #own(client: Client): void {
    if (this.#closed) throw closedError('redis')
    this.#client = client
    client.on('error', (error) => {
      this.#lastError = error
    })
    client.on('ready', () => {
      this.#lastError = undefined
    })
    const letExit = (node: Redis) => node.on('connect', () => node.stream.unref())
    if (isCluster(client)) client.on('+node', letExit)
    else letExit(client)
    clearInterval(this.#silenceTimer)
    this.#silenceTimer = dropSilentSockets(client, this.#deadline)
  }

  /** Waits for an attempt to connect. Between the attempts of a user's client it fails at once. */
  async #connected(client: Client): Promise<void> {
    const failure = () => this.#lastError ?? new Error('the connection is closed')
    const isIdle = client.status === 'wait' || (client.status === 'end' && typeof this.#source === 'string')
    if (this.#closed) throw closedError('redis')
    if (!isIdle && !['connecting', 'connect'].includes(client.status)) throw failure()
    this.#connecting ??= new Promise<void>((resolve, reject) => {
      const settle = () => {
        client.off('ready', settle).off('close', settle).off('end', settle)
        this.#connecting = undefined
        if (client.status === 'ready') resolve()
        else reject(failure())
      }
      client.on('ready', settle).on('close', settle).on('end', settle)
      // A failure arrives as the 'close' event.
      if (isIdle) client.connect().catch(() => {})
    })
    await this.#connecting
  }
}

async function loadIoredis() {
  const { default: exported } = await loadPeer('ioredis', import('ioredis'))
  return exported as unknown as typeof import('ioredis')
}

/** Counts ticks, where ioredis's `socketTimeout` would take a blocked event loop for a dead server. */
function dropSilentSockets(client: Client, deadline: number): NodeJS.Timeout {
  const silences = new WeakMap<object, { bytesRead: number; ticks: number }>()
  const check = () => {
    for (const { stream, commandQueue } of isCluster(client) ? client.nodes() : [client]) {
      if (!stream) continue
      const last = silences.get(stream)
      const ticks = commandQueue.length > 0 && last?.bytesRead === stream.bytesRead ? last.ticks + 1 : 0
      silences.set(stream, { bytesRead: stream.bytesRead, ticks })
      if (ticks >= SILENT_DEADLINES) stream.destroy(new Error('the server stopped answering'))
    }
  }
  return setInterval(check, Math.max(deadline, 1000))
}

/** ioredis attaches the failed command to its errors, and the arguments may be a password or a scope's key. */
function withoutArguments(error: unknown): unknown {
  if (!(error instanceof Error) || !('command' in error || 'lastNodeError' in error)) return error
  return new Error(error.message.replace(/, with args beginning with.*/s, ''))
}

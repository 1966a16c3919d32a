import { type SpawnOptions, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { type AddressInfo, connect, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'

export const LOOPBACK = '127.0.0.1'
export const HOW_TO_INSTALL = 'run `. .ci/install-servers`, or see docs/stores.md'

export function findProgram(name: string, alsoIn: string[] = []): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), ...alsoIn]
  return folders.map((folder) => join(folder, name)).find(existsSync)
}

/**
 * Ports below the range that the system hands to outgoing connections, so that one stays free while its server
 * restarts.
 */
export async function freePorts(count: number): Promise<number[]> {
  const ports = new Set<number>()
  while (ports.size < count) {
    const probe = createServer().listen(12_000 + Math.floor(Math.random() * 18_000), LOOPBACK)
    if (!(await once(probe, 'listening').catch(() => undefined))) continue
    ports.add((probe.address() as AddressInfo).port)
    await once(probe.close(), 'close')
  }
  return [...ports]
}

/** Polls until `check` gives something truthy without throwing. */
export async function until<T>(what: string, check: () => T | Promise<T>, limit = 45_000): Promise<T> {
  let lastError: unknown
  for (const end = Date.now() + limit; Date.now() < end; await pause(25)) {
    try {
      const result = await check()
      if (result) return result
    } catch (error) {
      lastError = error
    }
  }
  throw new Error(`Gave up waiting until ${what}`, { cause: lastError })
}

export async function accepts(port: number): Promise<boolean> {
  const socket = connect(port, LOOPBACK)
  return once(socket, 'connect')
    .then(() => true)
    .finally(() => socket.destroy())
}

export const scratchFolder = (name: string) => mkdtempSync(join(tmpdir(), `sameworld-${name}-`))

export interface Launch {
  readonly program: string
  readonly args: readonly (string | number)[]
  /** Removed by `stop`. */
  readonly folder: string
  readonly options?: SpawnOptions
  /** The signal that ends it at once, children included. */
  readonly killSignal?: NodeJS.Signals
  isReady(): Promise<unknown>
}

export type ServerProcess = Awaited<ReturnType<typeof launch>>

/** Starts a server that can be killed, started again on the same data, and frozen. */
export async function launch({ program, args, folder, options, killSignal = 'SIGKILL', isReady }: Launch) {
  let child: ReturnType<typeof spawn>
  const running = () => child.exitCode === null && child.signalCode === null
  const signalEnd = () => {
    child.kill(killSignal)
    child.kill('SIGCONT')
  }

  async function start(): Promise<void> {
    let output = ''
    child = spawn(program, args.map(String), { cwd: folder, stdio: ['ignore', 'pipe', 'pipe'], ...options })
    const keep = (text: Buffer) => {
      output = (output + text).slice(-2000)
    }
    for (const stream of [child.stdout, child.stderr]) stream?.on('data', keep)
    await until(`${program} is ready`, () => !running() || isReady()).catch((cause) => {
      signalEnd()
      throw new Error(`${program} did not get ready:\n${output}`, { cause })
    })
    if (!running()) throw new Error(`${program} ended while starting:\n${output}`)
  }

  async function kill(): Promise<void> {
    if (!running()) return
    signalEnd()
    await once(child, 'exit')
  }

  await start()
  process.setMaxListeners(process.getMaxListeners() + 1).on('exit', signalEnd)
  return {
    start,
    kill,
    freeze: () => void child.kill('SIGSTOP'),
    thaw: () => void child.kill('SIGCONT'),
    async stop(): Promise<void> {
      await kill()
      process.off('exit', signalEnd)
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
    },
  }
}

import { execFile, execFileSync } from 'node:child_process'
import { chownSync, existsSync, readdirSync, realpathSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import pg from 'pg'
import { needs } from '../needs.ts'
import { findProgram, freePorts, HOW_TO_INSTALL, LOOPBACK, launch, scratchFolder } from './process.ts'

const DEBIAN = '/usr/lib/postgresql'
const debianFolders = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : []
const initdb = findProgram('initdb', debianFolders)
const pgbouncer = findProgram('pgbouncer', ['/usr/sbin'])
const program = (name: string) => (initdb ? join(dirname(realpathSync(initdb)), name) : name)

export const needsPostgres = (suite: string) => needs(initdb, suite, `Postgres is missing: ${HOW_TO_INSTALL}`)
export const needsPgBouncer = (suite: string) =>
  needsPostgres(suite) && needs(pgbouncer, suite, `PgBouncer is missing: ${HOW_TO_INSTALL}`)

/** Postgres and PgBouncer refuse to run as root. */
function unprivileged(name: string) {
  const folder = scratchFolder(name)
  if (process.getuid?.() !== 0) return { folder, options: { cwd: folder } }
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'postgres']))) as [number, number]
  chownSync(folder, uid, gid)
  return { folder, options: { cwd: folder, uid, gid } }
}

function address(port: number) {
  const url = `postgres://postgres@${LOOPBACK}:${port}/postgres`
  async function query(text: string, values?: unknown[]) {
    const client = new pg.Client(url).on('error', () => {})
    await client.connect()
    return (await client.query(text, values).finally(() => client.end())).rows
  }
  return { port, url, query }
}

export type PostgresServer = Awaited<ReturnType<typeof startPostgres>>

/** `kill` is a crash: the next start recovers from the log. With `primary`, the server is its hot standby. */
export async function startPostgres(primary?: { url: string }) {
  const { folder, options } = unprivileged('postgres')
  const data = join(folder, 'data')
  const [tool, ...toolArgs] = primary
    ? ['pg_basebackup', '--dbname', primary.url, '--write-recovery-conf', '--checkpoint', 'fast']
    : ['initdb', '--username', 'postgres', '--auth', 'trust', '--encoding', 'UTF8', '--no-locale']
  await promisify(execFile)(program(tool as string), [...toolArgs, '--no-sync', '--pgdata', data], options)
  const at = address((await freePorts(1))[0] as number)
  const server = await launch({
    program: program('postgres'),
    args: ['-D', data, '-h', LOOPBACK, '-p', at.port, '-k', ''],
    folder,
    options,
    killSignal: 'SIGQUIT',
    isReady: () => at.query('SELECT 1'),
  })
  return { ...at, start: server.start, kill: server.kill, stop: server.stop }
}

/** In transaction mode, with fewer server connections than one store's pool has clients. */
export async function startPgBouncer(server: { port: number }) {
  const { folder, options } = unprivileged('pgbouncer')
  const at = address((await freePorts(1))[0] as number)
  const settings = `
[databases]
postgres = host=${LOOPBACK} port=${server.port} user=postgres
[pgbouncer]
listen_addr = ${LOOPBACK}
listen_port = ${at.port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`
  writeFileSync(join(folder, 'pgbouncer.ini'), settings)
  const isReady = () => at.query('SELECT 1')
  return {
    ...at,
    ...(await launch({ program: pgbouncer ?? 'pgbouncer', args: ['pgbouncer.ini'], folder, options, isReady })),
  }
}

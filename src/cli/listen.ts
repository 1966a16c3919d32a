/** What `serve` and `ui` share. */
import { type Command, InvalidArgumentError } from 'commander'
import { messageOf, SameworldError } from '../base/errors.ts'
import type { Listening } from '../gateway/node.ts'

export interface ListenFlags {
  readonly port: number
  readonly host: string
}

export const OPERATOR_TOKEN = 'SAMEWORLD_OPERATOR_TOKEN'

export function withListenOptions(command: Command, defaultPort: number): Command {
  return command
    .option('--port <number>', 'the port to listen on, or 0 for any free one', portOf, defaultPort)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
}

function portOf(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text)
  throw new InvalidArgumentError('Give a number from 0 to 65535.')
}

/** From the environment, or else `configured`, or else made for this run. */
export async function operatorTokenOf(configured?: string): Promise<string> {
  const [{ checkOperatorToken }, { newToken }] = await Promise.all([
    import('../gateway/api/index.ts'),
    import('../gateway/identity/tokens.ts'),
  ])
  checkOperatorToken(process.env[OPERATOR_TOKEN], OPERATOR_TOKEN)
  return process.env[OPERATOR_TOKEN] ?? configured ?? newToken()
}

/** A lasting token stays out of the output, which may be kept as a log. A fragment is never sent to a server. */
export function signInLine(url: string, token: string, configured?: string): string {
  const isLasting = token === process.env[OPERATOR_TOKEN] || token === configured
  return isLasting ? `Dashboard: ${url}/ (sign in with the operator's token)` : `Dashboard: ${url}/#token=${token}`
}

/** On loopback the names are known. Elsewhere they are whatever the network calls this machine. */
export const hostsFor = (host: string): string[] => (/^(localhost|127\.[\d.]+|::1)$/i.test(host) ? [] : ['*'])

/** `listen`, with a taken port or a wrong address told as the user's to fix. */
export async function listenOn(
  app: Parameters<typeof import('../gateway/node.ts').listen>[0],
  { port, host }: ListenFlags,
): Promise<Listening> {
  const { listen } = await import('../gateway/node.ts')
  return listen(app, { port, host }).catch((cause) => {
    const why = cause.code === 'EADDRINUSE' ? 'the port is taken' : messageOf(cause)
    throw new SameworldError('invalid_option', `Cannot listen on ${host}:${port}: ${why}. Change --port or --host.`)
  })
}

/** Resolves at the first SIGINT or SIGTERM. A second one ends the process at once. */
export function untilStopped(): Promise<void> {
  return new Promise((resolve) => {
    const stop = () => {
      process.off('SIGINT', stop).off('SIGTERM', stop)
      resolve()
    }
    process.on('SIGINT', stop).on('SIGTERM', stop)
  })
}

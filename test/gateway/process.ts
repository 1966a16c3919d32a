// The command itself, in a process of its own. The benchmark and the soak use it too.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'

export const CLI = fileURLToPath(new URL('../../src/cli/main.ts', import.meta.url))
export const FROM_SOURCE = ['--import', 'tsx', CLI]

/** Every upstream is `upstream`, so that nothing can reach a real provider. */
export const serveFlags = (dir: string, upstream: string) => [
  ...['serve', '--port', '0', '--dir', dir],
  ...['openai', 'anthropic', 'gemini'].flatMap((name) => ['--upstream', `${name}=${upstream}`]),
]

/** Runs Node, and resolves once it has printed `ready` on standard error. `url` is the first that it printed. */
export async function startServer(
  args: string[],
  { ready = /Dashboard.*\n/, env = {}, stdout = 'ignore' as 'ignore' | number } = {},
) {
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env }, stdio: ['ignore', stdout, 'pipe'] })
  const exited = once(child, 'exit').then(([code]) => code as number | null)
  let printed = ''
  const untilPrinted = (pattern: RegExp) =>
    new Promise<void>((resolve, reject) => {
      child.stderr?.on('data', () => pattern.test(printed) && resolve())
      void exited.then(() => reject(new Error(`It ended:\n${printed}`)))
    })
  child.stderr?.on('data', (text) => {
    printed += text
  })
  await untilPrinted(ready)
  return {
    url: /http:\/\/[\d.]+:\d+/.exec(printed)?.[0] as string,
    pid: child.pid as number,
    printed,
    untilPrinted,
    stop() {
      child.kill()
      return exited
    },
  }
}

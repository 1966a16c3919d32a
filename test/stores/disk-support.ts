import { spawn } from 'node:child_process'
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { buildSync } from 'esbuild'
import { afterAll } from 'vitest'

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url))

/** Gives a maker of new directories, all removed after the file's tests. */
export function scratch() {
  const root = mkdtempSync(join(tmpdir(), 'sameworld-'))
  afterAll(() => rmSync(root, { recursive: true, force: true }))
  return () => mkdtempSync(join(root, 'dir-'))
}

export const pathsIn = (dir: string) => readdirSync(dir, { recursive: true }).map((name) => join(dir, String(name)))
export const filesIn = (dir: string) => pathsIn(dir).filter((path) => statSync(path).isFile())
export const bytesIn = (dir: string) => filesIn(dir).reduce((sum, path) => sum + statSync(path).size, 0)
// Closing a lock file would drop this process's locks on it.
export const filesHolding = (dir: string, text: string) =>
  filesIn(dir).filter((path) => !path.endsWith('-lock') && readFileSync(path).includes(text))

export const writeOf = (size: number, cost = 0.01, lifetime?: number) => ({
  bytes: () => new Uint8Array(size),
  size,
  cost,
  lifetime,
})

export async function all(items) {
  const found = []
  for await (const item of items) found.push(item)
  return found
}

/** Bundles a script beside this file, so that each of its many processes starts quickly. Gives a way to start one. */
export function program(script: string, dir: string) {
  const outfile = join(dir, 'program.mjs')
  symlinkSync(here('../../node_modules'), join(dir, 'node_modules'))
  const alias = { sameworld: here('../../src/index.ts'), 'sameworld/disk': here('../../src/stores/disk/index.ts') }
  const settings = { bundle: true, format: 'esm', platform: 'node', packages: 'external' } as const
  buildSync({ ...settings, entryPoints: [here(script)], outfile, alias })

  return (args: unknown[], wrapper: string[] = []) => {
    const [command, ...rest] = [...wrapper, process.execPath, '--expose-gc', outfile, ...args.map(String)]
    const child = spawn(command, rest)
    let output = ''
    let errors = ''
    child.stdout.on('data', (data) => (output += data))
    child.stderr.on('data', (data) => (errors += data))
    const ended = new Promise<{ status: unknown; lines: any[]; errors: string }>((resolve) =>
      child.on('close', (code, signal) => {
        const lines = output.split('\n').slice(0, -1)
        resolve({ status: signal ?? code, lines: lines.map((line) => JSON.parse(line)), errors })
      }),
    )
    const printed = (text: string) =>
      Promise.race([
        ended,
        new Promise((resolve) => child.stdout.on('data', () => output.includes(text) && resolve(text))),
      ])
    return { child, started: printed('\n'), printed, ended }
  }
}

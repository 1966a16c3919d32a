import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Command } from 'commander'
import { afterAll, vi } from 'vitest'
import { register } from '../../src/cli/analyze.ts'

export const folder = mkdtempSync(join(tmpdir(), 'sameworld-analyze-'))
afterAll(() => rmSync(folder, { recursive: true }))

let files = 0
export function write(name: string, content: string | Uint8Array): string {
  const path = join(folder, `${files++}-${name}`)
  writeFileSync(path, content)
  return path
}

export const jsonLines = (records: unknown[]) => records.map((record) => `${JSON.stringify(record)}\n`).join('')
export const log = (records: unknown[]) => write('log.jsonl', jsonLines(records))
export const times = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index))

export const START = Date.UTC(2026, 2, 10)
export const at = (seconds: number) => new Date(START + seconds * 1000).toISOString()

/** What `sameworld analyze` prints. */
export async function printed(...args: string[]): Promise<string> {
  const program = new Command().exitOverride()
  register(program)
  const stdout = vi.spyOn(process.stdout, 'write').mockReturnValue(true)
  try {
    await program.parseAsync(['analyze', ...args], { from: 'user' })
    return stdout.mock.calls.map(([text]) => text).join('')
  } finally {
    stdout.mockRestore()
  }
}

export const report = async (...args: string[]) => JSON.parse(await printed(...args, '--json'))
export const site = async (...args: string[]) => (await report(...args)).sites[0]

import { Buffer } from 'node:buffer'
import { closeSync, fstatSync, fsyncSync, mkdirSync, openSync, statSync, unlinkSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'

export const OWNER_FILE = 0o600
export const OWNER_FOLDER = 0o700

export const systemCode = (error: unknown) => (error as NodeJS.ErrnoException | undefined)?.code

/** Gives `undefined` when the file is not there. Any other failure throws. */
export function ifPresent<T>(use: () => T): T | undefined {
  try {
    return use()
  } catch (error) {
    if (systemCode(error) === 'ENOENT') return undefined
    throw error
  }
}

/** The same for every name of one file, and no other's while it exists. */
export function identityOf(path: string): string {
  const file = statSync(path, { bigint: true, throwIfNoEntry: false })
  return `${file?.dev}:${file?.ino}`
}

function withFile(path: string, flags: string, use: (file: number) => void): void {
  const file = openSync(path, flags, OWNER_FILE)
  try {
    use(file)
    fsyncSync(file)
  } finally {
    closeSync(file)
  }
}

/** Makes the names in a folder durable. Windows neither needs nor allows it. */
export function syncFolder(path: string): void {
  if (process.platform !== 'win32') withFile(path, 'r', () => {})
}

export function makeFolder(path: string): void {
  if (mkdirSync(path, { recursive: true, mode: OWNER_FOLDER })) syncFolder(dirname(path))
}

export function writeDurably(path: string, content: string): void {
  withFile(path, 'w', (file) => writeFileSync(file, content))
  syncFolder(dirname(path))
}

/** Overwrites a file in place, then removes it. */
export function shred(path: string): void {
  ifPresent(() => {
    withFile(path, 'r+', (file) => writeFileSync(file, Buffer.alloc(fstatSync(file).size)))
    unlinkSync(path)
    syncFolder(dirname(path))
  })
}

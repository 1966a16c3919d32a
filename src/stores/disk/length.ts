/**
 * LMDB maps its file and trusts it, so one that was cut short, as by a copy that stopped, would end the process with
 * SIGBUS. A file never shrinks, so a note of its last known length shows the cut.
 */
import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { ifPresent, OWNER_FILE } from './files.ts'

const noteOf = (path: string) => `${path}-length`

export function isCutShort(path: string): boolean {
  const length = statSync(path, { throwIfNoEntry: false })?.size
  return length !== undefined && length < Number(ifPresent(() => readFileSync(noteOf(path), 'utf8')))
}

export function noteLength(path: string): void {
  try {
    writeFileSync(noteOf(path), String(statSync(path).size), { mode: OWNER_FILE })
  } catch {
    // A store on a full disk must still open, and an empty note only leaves the file unchecked.
  }
}

import { randomUUID } from 'node:crypto'
import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { SameworldError } from '../../base/errors.ts'
import { STORE_FORMAT } from '../types.ts'
import { ifPresent, makeFolder, OWNER_FOLDER, syncFolder, systemCode, writeDurably } from './files.ts'

const MARKER = 'sameworld-store.json'
/** What a directory that nobody uses may hold: a volume's or desktop's own files, and a marker being written. */
const UNCLAIMED = /^(lost\+found|\.DS_Store|sameworld-store\.json\.[\w-]+)$/

/** Makes sure that `dir` is a store of this format, creating one if allowed. A refusal changes nothing. */
export function claimDirectory(dir: string, create: boolean): void {
  const found = statSync(dir, { throwIfNoEntry: false })
  if (found && !found.isDirectory()) throw foreign(dir, 'is a file')
  // Listed first: another process writes its marker before anything else, so its files never look foreign.
  const inUse = found && readdirSync(dir).some((name) => !UNCLAIMED.test(name))
  const marker = ifPresent(() => readFileSync(join(dir, MARKER), 'utf8'))
  if (marker !== undefined) checkFormat(dir, marker)
  else if (inUse) throw foreign(dir, 'holds other files and is not a sameworld store')
  else if (create) initialise(dir)
  else
    throw new SameworldError('not_found', `There is no store at ${dir}. Give the directory that was passed to disk().`)
  if (!existsSync(join(dir, '.gitignore'))) publish(join(dir, '.gitignore'), '*\n')
}

function initialise(dir: string): void {
  makeFolder(dir)
  try {
    chmodSync(dir, OWNER_FOLDER)
  } catch (error) {
    // A mounted volume may belong to someone else. All that we put in it is still for us alone.
    if (systemCode(error) !== 'EPERM') throw error
  }
  publish(join(dir, MARKER), `${JSON.stringify({ format: STORE_FORMAT })}\n`)
  syncFolder(dir)
}

function publish(path: string, content: string): void {
  const draft = `${path}.${randomUUID()}`
  writeDurably(draft, content)
  renameSync(draft, path)
}

function checkFormat(dir: string, marker: string): void {
  const format = Number(/"format":\s*(\d+)/.exec(marker)?.[1])
  if (format === STORE_FORMAT) return
  if (!(format > STORE_FORMAT)) throw foreign(dir, `has a damaged ${MARKER}`)
  throw new SameworldError(
    'store_format',
    `The store at ${dir} has format ${format}, and this version of sameworld reads format ${STORE_FORMAT}. ` +
      'Upgrade sameworld, or use another directory.',
  )
}

function foreign(dir: string, why: string): SameworldError {
  return new SameworldError('store_format', `${dir} ${why}. Give the directory of a store, or a new or empty one.`)
}

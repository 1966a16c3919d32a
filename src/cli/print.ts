/** Words and layouts that the store's commands share. */
import { once } from 'node:events'
import { inspect } from 'node:util'
import { plural } from '../base/figures.ts'
import type { Evidence, Owner, VersionLabels } from '../base/provenance.ts'
import { isArtifactRef } from '../engine/catalog.ts'
import { boundedJson } from '../value/json.ts'
import { clip, jsonText, progress, safeText } from './output/index.ts'

/** Waits for a slow reader, so that a long listing does not pile up in memory. */
export async function write(text: string | Uint8Array): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, 'drain')
}

export const printLines = (...lines: string[]) => write(lines.map((line) => `${safeText(line)}\n`).join(''))

/** Cuts safe text to the terminal's width, where wrapping would break a layout. */
export const fitted = (line: string) => clip(line, process.stdout.columns || Infinity)

/** Prints the result as JSON, or else the lines. */
export function printResult(flags: { json?: boolean }, result: unknown, lines: () => string[]): Promise<void> {
  return flags.json ? write(`${jsonText(boundedJson(result))}\n`) : printLines(...lines())
}

/** Runs work with a count on standard error, which shows on a terminal once it has taken a moment. */
export function withProgress<T>(label: string, work: (onProgress: (done: number) => void) => Promise<T>): Promise<T> {
  const bar = progress(label)
  return work((done) => bar.update(done)).finally(bar.stop)
}

const LABEL_WIDTH = 11

/** A label with its lines beside it. Nothing, when it has none. */
export function field(label: string, lines: string | readonly string[] | undefined): string[] {
  return [lines ?? []].flat().map((line, index) => (index === 0 ? label : '').padEnd(LABEL_WIDTH) + line)
}

export const shortKey = (key: string) => key.slice(0, 16)
export const timeOf = (at: number) => `${new Date(at).toISOString().slice(0, 19)}Z`
export const ownerOf = ({ tenant }: Owner | { tenant: string | null | undefined }) => tenant ?? '(shared)'

export function sizeOf(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3))
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`
}

export function oneLine(value: unknown, columns: number): string {
  const options = { depth: 4, breakLength: Infinity, compact: true, maxStringLength: columns + 64, maxArrayLength: 20 }
  // Whole hashes, as in an artifact's ref, would fill the line.
  return clip(safeText(inspect(value, options).replace(/'([0-9a-f]{8})[0-9a-f]{56}'/g, "'$1…'")), columns)
}

/** Long values are cut, and say so. `--json` has them whole. */
export const linesOf = (value: unknown) =>
  inspect(value, { depth: 12, breakLength: 100, maxStringLength: 4000 }).split('\n')

export function versionsOf(versions: VersionLabels): string[] {
  return Object.entries(versions).map(
    ([name, label]) => `${name}=${String(label).replace(/^(sha256:.{8}).{56}$/, '$1')}`,
  )
}

export function evidenceOf(evidence: Evidence): string {
  if (!isArtifactRef(evidence)) return oneLine(evidence, 200)
  const about = [evidence.source, evidence.mediaType, sizeOf(evidence.size)].filter((part) => part !== undefined)
  return `artifact ${evidence.id} (${about.join(', ')})`
}

export function contentsOf(contents: Record<'entries' | 'artifacts' | 'decisions' | 'failures', number>): string[] {
  const { entries, artifacts, decisions, failures } = contents
  return [
    plural(entries, 'entry', 'entries'),
    plural(artifacts, 'artifact'),
    plural(decisions, 'decision'),
    plural(failures, 'failed run'),
  ]
}

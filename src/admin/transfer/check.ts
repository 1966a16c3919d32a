/** The first pass of an import. It reads the whole file, and changes nothing. */
import { createHash, type Hash } from 'node:crypto'
import type { NestedRun, Provenance } from '../../base/provenance.ts'
import { type ArtifactRecord, isArtifactRef } from '../../engine/catalog.ts'
import { decodeEntry, type Entry, type Step } from '../../engine/entry.ts'
import { ALL_MARK } from '../../engine/marks.ts'
import type { Pointer } from '../../engine/shelf.ts'
import { isKey } from '../../key/manifest.ts'
import { asBuffer } from '../../stores/adapter.ts'
import type { Scope } from '../../tenancy/scope.ts'
import { isRunId } from '../lineage.ts'
import { orAltered } from './file.ts'
import { type Contents, type Item, isOtherRecord, noContents, tally } from './items.ts'

const isText = (text: unknown) => typeof text === 'string'
const isObject = (value: unknown) => typeof value === 'object' && value !== null
const isDependency = ({ task, access }: Pointer['dependencies'][number]) => isText(task) && access.every(isText)
const isName = (name: unknown) => isText(name) && /^[a-z0-9/-]{1,128}$/.test(name)

function insist(holds: unknown): asserts holds {
  if (!holds) throw new RangeError('Malformed item')
}

export const entryIn = (plain: Uint8Array): Entry => decodeEntry(asBuffer(plain))

export async function checkItems(items: AsyncIterable<Item>, scope: Scope, tick: () => void): Promise<Contents> {
  const contents = noContents(scope.tenant)
  let artifact: { readonly record: ArtifactRecord; readonly hash: Hash; parts: number; size: number } | undefined

  function check(item: Item): void {
    if (item.kind === 'part') {
      insist(artifact && item.bytes instanceof Uint8Array)
      artifact.hash.update(item.bytes)
      artifact.size += item.bytes.length
      artifact.parts++
    } else if (artifact) insist(false)
    else if (item.kind === 'artifact') {
      insist(isArtifactRef(item.record.ref) && Number.isFinite(item.record.keptFrom) && scope.tenant !== undefined)
      artifact = { record: item.record, hash: createHash('sha256'), parts: 0, size: 0 }
    } else if (item.kind === 'record') insist(isName(item.name) && isOtherRecord(item.name) && isObject(item.record))
    else if (item.kind === 'run') checkRun(item.record, item.record.steps, scope)
    else {
      insist(item.kind === 'entry')
      const { provenance, trail, state, names, dependencies } = entryIn(item.plain)
      checkRun(provenance, trail().steps, scope)
      insist((state === 'found' || state === 'absent') && dependencies.every(isDependency))
      insist(names.includes(ALL_MARK) && names.every(isName))
      if (item.pointer !== undefined) checkPointer(item.pointer, provenance.key)
    }
    if (artifact === undefined || artifact.parts !== artifact.record.parts) return
    insist(artifact.hash.digest('hex') === artifact.record.ref.sha256 && artifact.size === artifact.record.ref.size)
    artifact = undefined
  }

  for await (const item of items) {
    orAltered(() => check(item))
    tally(contents, item)
    tick()
  }
  orAltered(() => insist(artifact === undefined))
  return contents
}

function checkRun(run: Provenance, steps: readonly Step[], scope: Scope): void {
  insist(run.owner.tenant === scope.tenant && Array.isArray(steps))
  for (const each of [run, ...steps.map((step) => step.provenance)]) {
    insist(isRunId(each.id) && isKey(each.key) && isText(each.task) && isObject(each.owner) && isObject(each.versions))
    insist([each.producedAt, each.expiresAt ?? 0, each.durationMs, each.cost?.usd ?? 0].every(Number.isFinite))
    insist(each.entities.every(isText) && each.access.every(isText) && Array.isArray(each.evidence))
    insist(each.nested.every((child: NestedRun) => isRunId(child.id)))
  }
}

function checkPointer({ key, versions, access, dependencies }: Pointer, entryKey: string): void {
  insist(key === entryKey && isObject(versions) && access.every(isText) && dependencies.every(isDependency))
}

import { Buffer } from 'node:buffer'
import { SameworldError } from '../../base/errors.ts'
import { checkOption, checkOptions } from '../../base/options.ts'
import { ARTIFACT_PREFIX, type ArtifactRecord, isRetained } from '../../engine/catalog.ts'
import type { Engine } from '../../engine/engine.ts'
import { encodeEntry } from '../../engine/entry.ts'
import { ledgerRecords } from '../../engine/ledger-query.ts'
import { ENTRY_PREFIX } from '../../engine/shelf.ts'
import { Vault } from '../../engine/vault.ts'
import { corruptArtifact, download } from '../../layers/artifact-parts.ts'
import type { MasterKey } from '../../tenancy/master-key.ts'
import { wrapperOf } from '../rotate.ts'
import { judge, readEntry, readPointer } from '../validity.ts'
import { scopeNamed } from '../viewer.ts'
import { counter, listEntryStore, type ProgressOptions, visit } from '../walk.ts'
import { writeExport } from './file.ts'
import { type Contents, type Item, isOtherRecord, noContents, tally } from './items.ts'

export interface TransferOptions extends ProgressOptions {
  /** What protects the file. It defaults to the cache's `masterKey`. With `null`, whoever has the file can read it. */
  readonly key?: MasterKey | null | undefined
}

/** Yields the file, and returns what it holds. */
export async function* exportScope(
  engine: Engine,
  owner: string | { readonly shared: true },
  options: TransferOptions,
): AsyncGenerator<Uint8Array, Contents> {
  engine.checkOpen()
  checkOptions(options, ['key', 'onProgress'], 'admin.export()')
  const scope = scopeNamed(engine, typeof owner === 'object' ? owner : { tenant: owner })
  checkOption(scope !== undefined, 'What to export', "a tenant's name or { shared: true }")
  const vault = await Vault.open(engine, scope)
  if (vault === undefined) {
    const whose = scope.tenant === undefined ? 'shared entries' : `tenant '${scope.tenant}'`
    throw new SameworldError('not_found', `This store has no ${whose}, so there is nothing to export.`)
  }
  const contents = noContents(scope.tenant)
  const tick = counter(options)
  async function* counted(items: AsyncIterable<Item>) {
    for await (const item of items) {
      tally(contents, item)
      if (item.kind !== 'entry') tick()
      yield item
    }
  }
  yield* writeExport(wrapperOf(engine, options.key), scope, counted(itemsOf(vault, tick)))
  return contents
}

/** Runs that finish after the export began are left out, since what they rest on may have been passed already. */
async function* itemsOf(vault: Vault, tick: () => void): AsyncGenerator<Item> {
  const { engine, scope, clock } = vault
  const names = listEntryStore(engine.store.entries, scope, ENTRY_PREFIX)
  yield* otherRecordsOf(vault)
  yield* artifactsOf(vault)
  const decisions = new Set<string>()
  for await (const record of ledgerRecords(vault, { until: clock.now })) {
    if (record.layer === 'decision') decisions.add(record.id)
    yield { kind: 'run', record }
  }
  yield* visit(engine.host, names, async ({ name }): Promise<Item | undefined> => {
    tick()
    const stored = await readEntry(vault, name.slice(ENTRY_PREFIX.length))
    if (typeof stored !== 'object') return undefined
    const { entry } = stored
    const { id, key, layer, producedAt } = entry.provenance
    if (producedAt > clock.now || (layer === 'decision' && !decisions.has(id))) return undefined
    if ((await judge(vault, entry))?.validity !== 'valid') return undefined
    const last = await readPointer(vault, entry.provenance)
    return { kind: 'entry', plain: Buffer.concat(encodeEntry(entry)), pointer: last?.key === key ? last : undefined }
  })
  // An erasure on the way must not leave a file that passes for whole.
  await vault.checkCurrent()
}

async function* otherRecordsOf(vault: Vault): AsyncGenerator<Item> {
  for await (const { name, bytes } of vault.engine.store.authority.list(vault.scope.id, '')) {
    const record = isOtherRecord(name) ? vault.unseal(name, bytes) : 'other_key'
    if (record === 'corrupt') {
      throw new SameworldError('corrupt_record', `The record ${name} is damaged. Run \`sameworld verify\`.`)
    }
    if (record !== 'other_key') yield { kind: 'record', name, record }
  }
}

async function* artifactsOf(vault: Vault): AsyncGenerator<Item> {
  const { artifacts } = vault.engine.store
  for await (const { name, record } of vault.list<ArtifactRecord>(ARTIFACT_PREFIX)) {
    if (record === 'corrupt') throw corruptArtifact(name.slice(ARTIFACT_PREFIX.length))
    if (record === 'other_key' || !isRetained(vault, record.keptFrom, record.expiresAt)) continue
    checkOption(artifacts !== undefined, 'store.artifacts', 'set, since this tenant has artifacts')
    yield { kind: 'artifact', record }
    for await (const bytes of download(vault, artifacts, record)) yield { kind: 'part', bytes }
  }
}

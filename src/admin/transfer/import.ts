import { Buffer } from 'node:buffer'
import { randomBytes } from 'node:crypto'
import { hasCode, messageOf, SameworldError } from '../../base/errors.ts'
import { checkOption, checkOptions } from '../../base/options.ts'
import type { Engine } from '../../engine/engine.ts'
import { NO_NAMES } from '../../engine/marks.ts'
import { erasedError, Vault } from '../../engine/vault.ts'
import { checkKeepsWrites } from '../../stores/checks.ts'
import { KeyWrapper, type MasterKey } from '../../tenancy/master-key.ts'
import { type Scope, Scopes, SYSTEM_SCOPE } from '../../tenancy/scope.ts'
import { wrapperOf } from '../rotate.ts'
import { counter } from '../walk.ts'
import { checkItems } from './check.ts'
import type { TransferOptions } from './export.ts'
import { type Chunks, ExportReader, invalidExport, keyOfExport } from './file.ts'
import type { Contents } from './items.ts'
import { restore } from './restore.ts'

/** The file is read twice, so a stream is given as a function that opens it. */
export type ImportSource = Uint8Array | Blob | (() => Chunks)

export interface ImportReport extends Contents {
  /** Left out because they have expired, were invalidated here or are past retention, or because the store declined them. */
  skipped: number
}

export async function importScope(
  engine: Engine,
  source: ImportSource,
  options: TransferOptions,
): Promise<ImportReport> {
  engine.checkOpen()
  checkOptions(options, ['key', 'onProgress'], 'admin.import()')
  const open = openerOf(source)
  const tick = counter(options)
  // Without a clock a mark is not kept, so until there is one this is the only trace of an invalidation.
  const changed = new Set<string | undefined>()
  const stopListening = engine.events.on((event) => {
    if (event.type === 'invalidate' || event.type === 'erase') changed.add(event.tenant)
  })
  let reader = new ExportReader(open())
  try {
    const { scope, secret } = await reader.header(engine.scopes)
    const key = await keyOfExport(wrapperOf(engine, options.key), scope, secret)
    if (await engine.store.authority.clock(scope.id, NO_NAMES)) throw exists(scope)
    checkFits(engine, await checkItems(reader.items(key), scope, tick))
    const vault = await claim(engine, scope, () => changed.has(scope.tenant) || changed.has(undefined))
    try {
      reader = new ExportReader(open())
      if ((await reader.header(engine.scopes)).secret !== secret) throw invalidExport('The file changed meanwhile.')
      return await restore(vault, reader.items(key), tick)
    } catch (error) {
      throw unfinished(error)
    }
  } finally {
    stopListening()
    await reader.close()
  }
}

/** Refuses what an import would refuse of the file itself, with no store. */
export async function checkExport(
  open: () => Chunks,
  key: MasterKey | null,
  onProgress: (done: number) => void,
): Promise<void> {
  const reader = new ExportReader(open())
  try {
    const { scope, secret } = await reader.header(new Scopes())
    const items = reader.items(await keyOfExport(new KeyWrapper(key ?? undefined), scope, secret))
    await checkItems(items, scope, counter({ onProgress }))
  } finally {
    await reader.close()
  }
}

function openerOf(source: ImportSource): () => Chunks {
  if (source instanceof Uint8Array) return () => [source]
  if (source instanceof Blob) return () => source.stream()
  checkOption(typeof source === 'function', 'What to import', 'bytes, a Blob, or a function that opens a stream')
  return source
}

function checkFits(engine: Engine, { artifacts, decisions }: Contents): void {
  if (artifacts + decisions > 0) checkKeepsWrites(engine.store, 'An export with artifacts or decisions')
  if (artifacts === 0 || engine.store.artifacts) return
  throw new SameworldError('unsupported_by_store', 'This export has artifacts, and the store has no `artifacts` role.')
}

/** Gives the scope a clock that this import made itself, so that revision 0 is known to be before every mark. */
async function claim(engine: Engine, scope: Scope, wasInvalidated: () => boolean): Promise<Vault> {
  const { authority } = engine.store
  const { wrapper } = engine.keyring
  // Refuses a master key that is not the store's.
  if (wrapper.isStoreWide) await Vault.openOrCreate(engine, SYSTEM_SCOPE)
  const key = randomBytes(32)
  const secret = await wrapper.wrap(scope, key)
  if (wasInvalidated()) {
    throw new SameworldError(
      'invalid_export',
      'An invalidation or erasure came while the export was being checked, and importing would undo it. Make a new export.',
    )
  }
  if (!(await authority.create(scope.id, secret))) throw exists(scope)
  const held = await authority.secret(scope.id)
  const isOwn = held !== undefined && Buffer.compare(await wrapper.unwrap(scope, held.secret), key) === 0
  const vault = isOwn && (await Vault.open(engine, scope, held.epoch))
  if (!vault) throw erasedError()
  return vault
}

function exists({ tenant }: Scope): SameworldError {
  const there = tenant === undefined ? 'shared entries' : `tenant '${tenant}'`
  const fix = tenant === undefined ? 'Import into a new store.' : 'Import into a new store, or erase the tenant first.'
  return new SameworldError(
    'tenant_exists',
    `This store has ${there} already, and an import could undo an invalidation. ${fix}`,
  )
}

/** It is not rolled back: the tenant's callers may have made decisions by now, and what was imported is sound. */
function unfinished(error: unknown): unknown {
  if (hasCode(error, 'erased')) return error
  const code = error instanceof SameworldError ? error.code : 'store_unavailable'
  const message = `The import stopped part way; erase the tenant before you try again. ${messageOf(error)}`
  return new SameworldError(code, message, { cause: error })
}

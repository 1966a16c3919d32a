import { Buffer } from 'node:buffer'
import { createHash } from 'node:crypto'
import { SameworldError } from '../base/errors.ts'
import type { ArtifactEvent } from '../base/events.ts'
import { checkOption, checkOptions } from '../base/options.ts'
import type { ArtifactRef } from '../base/provenance.ts'
import { narrowerError } from '../engine/call.ts'
import {
  ARTIFACT_PREFIX,
  type ArtifactRecord,
  isArtifactRef,
  isRetained,
  keepArtifact,
  keptFromNow,
  retainedUntil,
} from '../engine/catalog.ts'
import type { Engine } from '../engine/engine.ts'
import { type Asker, askerOf, Run } from '../engine/run.ts'
import { erasedError, Vault } from '../engine/vault.ts'
import { hashValue, sha256 } from '../key/encode.ts'
import { checkKeepsWrites } from '../stores/checks.ts'
import type { ArtifactStore } from '../stores/types.ts'
import { checkLabels } from '../tenancy/authorizer.ts'
import type { Scope } from '../tenancy/scope.ts'
import { corruptArtifact, discard, download, type Pieces, upload } from './artifact-parts.ts'

export type RawData = string | ArrayBuffer | ArrayBufferView | Blob | AsyncIterable<Uint8Array | string>

export interface PutOptions {
  /** Labels that `authorize` must grant to anyone who reads it, or anything derived from it. */
  readonly access?: string | readonly string[] | undefined
  readonly mediaType?: string | undefined
  /** Where it came from, such as a URL or a path. */
  readonly source?: string | undefined
}

export interface RawLayer<C> {
  /** The same bytes under the same labels are stored once. Text is stored as UTF-8. */
  put(caller: C | Run, data: RawData, options?: PutOptions): Promise<ArtifactRef>
  get(caller: C | Run, ref: ArtifactRef): Promise<Uint8Array>
  /** For artifacts too large to hold. Each part is verified before any of its bytes is given. */
  open(caller: C | Run, ref: ArtifactRef): Promise<ReadableStream<Uint8Array>>
}

/** The task name under which `authorize` is asked about artifacts. */
const RAW_TASK = 'raw'

interface Access {
  readonly asker: Asker
  readonly scope: Scope
  readonly store: ArtifactStore
  /** Once `authorize` has agreed, a failure is the same for everyone whom it would agree to. */
  admitted: boolean
}

interface Opened {
  readonly vault: Vault
  readonly record: ArtifactRecord
  readonly ref: ArtifactRef
  readonly cache: ArtifactEvent['cache']
}

export function rawLayer<C>(engine: Engine): RawLayer<C> {
  /** Through a `run`, an artifact becomes evidence, and a failure keeps the parent from being stored. */
  async function use<T>(
    callerOrRun: unknown,
    action: ArtifactEvent['action'],
    find: (access: Access) => Promise<Opened>,
    finish: (opened: Opened, store: ArtifactStore) => T | Promise<T>,
  ): Promise<T> {
    const beganAt = engine.host.elapsed()
    const asker = askerOf(engine, callerOrRun)
    const trace = asker.parent?.trace
    if (trace) trace.unsettled++
    engine.background.enter()
    let access: Access | undefined
    try {
      access = accessOf(engine, asker)
      const opened = await find(access)
      const { vault, record, ref, cache } = opened
      trace?.cite({ ...ref, access: [...ref.access] })
      trace?.expireBy(retainedUntil(vault, record.keptFrom, record.expiresAt))
      const result = await finish(opened, access.store)
      const durationMs = engine.host.elapsed() - beganAt
      engine.events.emit({
        type: 'artifact',
        tenant: asker.tenant,
        action,
        id: ref.id,
        size: ref.size,
        cache,
        durationMs,
      })
      return result
    } catch (error) {
      spoilParent(callerOrRun, access?.admitted !== true)
      throw error
    } finally {
      if (trace) trace.unsettled--
      engine.background.leave()
    }
  }

  return {
    put: (caller, data, options = {}) =>
      use(
        caller,
        'put',
        (access) => put(engine, access, data, options),
        ({ ref }) => ref,
      ),
    get: (caller, ref) => use(caller, 'get', (access) => find(engine, access, ref), readWhole),
    open: (caller, ref) =>
      use(
        caller,
        'get',
        (access) => find(engine, access, ref),
        (opened, store) => streamOf(opened, store, caller),
      ),
  }
}

const spoilParent = (callerOrRun: unknown, personal = false) =>
  Run.frameOf(callerOrRun)?.trace.spoil('nested_failed', { partial: true, personal })

async function admit(
  engine: Engine,
  asking: Access,
  action: 'read' | 'write',
  access: readonly string[],
): Promise<void> {
  const { caller, parent } = asking.asker
  await engine.authorizer.demand(caller, RAW_TASK, action, access)
  parent?.trace.addDependency({ task: RAW_TASK, declared: undefined, access, producedAt: parent.call.now })
  asking.admitted = true
}

function accessOf(engine: Engine, asker: Asker): Access {
  if (asker.parent?.call.task.shared !== undefined) {
    throw narrowerError(asker.parent, 'An artifact', 'the tenant', 'Do not share a task that uses artifacts.')
  }
  checkKeepsWrites(engine.store, 'cache.raw')
  const store = engine.store.artifacts
  if (store === undefined) {
    throw new SameworldError('unsupported_by_store', 'This store has no `artifacts` role. Add one, such as s3(...).')
  }
  return { asker, scope: engine.scopes.of(asker.tenant), store, admitted: false }
}

const idOf = (scope: Scope, digest: string, access: readonly string[]) => hashValue([scope.id, digest, access])

function refOf(scope: Scope, content: Pick<ArtifactRef, 'sha256' | 'size' | 'access'>, about: PutOptions): ArtifactRef {
  const { sha256, size, access } = content
  const { mediaType, source } = about
  const described = {
    ...(typeof mediaType === 'string' && { mediaType }),
    ...(typeof source === 'string' && { source }),
  }
  return { id: idOf(scope, sha256, access), sha256, size, access: [...access], ...described }
}

function labelsOf(given: PutOptions['access']): readonly string[] {
  const labels = [given ?? []].flat()
  checkLabels(labels, "An artifact's access labels")
  return Object.freeze([...new Set(labels)].sort())
}

/** Bytes are copied before the call first yields, so that later edits cannot reach the store. */
function contentOf(data: RawData): Buffer | Pieces {
  if (typeof data === 'string') return Buffer.from(data)
  if (ArrayBuffer.isView(data)) return Buffer.from(new Uint8Array(data.buffer, data.byteOffset, data.byteLength))
  if (data instanceof ArrayBuffer) return Buffer.from(data.slice(0))
  if (data instanceof Blob) return data.stream()
  checkOption(
    typeof data?.[Symbol.asyncIterator] === 'function',
    "An artifact's data",
    'text, bytes, a Blob or a stream',
  )
  return data
}

async function put(engine: Engine, asking: Access, data: RawData, options: PutOptions): Promise<Opened> {
  const { asker, scope, store } = asking
  checkOptions(options, ['access', 'mediaType', 'source'], 'cache.raw.put()')
  const about = { ...options }
  for (const text of ['mediaType', 'source'] as const)
    checkOption(typeof (about[text] ?? '') === 'string', text, 'text')
  const access = labelsOf(about.access)
  const content = contentOf(data)
  await admit(engine, asking, 'write', access)
  const vault = await Vault.openOrCreate(engine, scope, asker.parent?.call.epoch)
  if (vault === undefined) throw erasedError()

  let ref: ArtifactRef | undefined
  if (content instanceof Buffer) {
    ref = refOf(scope, { sha256: sha256(content), size: content.length, access }, about)
    const record = await keepArtifact(vault, ref.id, vault.clock.now)
    if (record && !record.damaged) return { vault, record, ref, cache: 'hit' }
  }
  const hash = createHash('sha256')
  const uploaded = await upload(vault, store, content, ref ? undefined : hash)
  ref ??= refOf(scope, { sha256: hash.digest('hex'), size: uploaded.size, access }, about)
  const kept = keptFromNow(vault, vault.clock.now)
  const own: ArtifactRecord = { ref, object: uploaded.object, parts: uploaded.parts, ...kept }
  let replaced: ArtifactRecord | undefined
  const enter = (record: ArtifactRecord | undefined) => {
    replaced = record?.damaged ? record : undefined
    return record && !record.damaged ? { ...record, ...kept } : own
  }
  await vault.checkCurrent().catch(async (error) => {
    await discard(vault, store, own)
    throw error
  })
  // If this fails the record may still have been written, so the parts stay and `gc` decides.
  const record = (await vault.update(ARTIFACT_PREFIX + ref.id, enter, { durable: true })) as ArtifactRecord
  const unused = record.object === own.object ? replaced : own
  if (unused) await discard(vault, store, unused)
  return { vault, record, ref, cache: unused === own ? 'hit' : 'miss' }
}

async function find(engine: Engine, asking: Access, given: ArtifactRef): Promise<Opened> {
  const { asker, scope } = asking
  if (!isArtifactRef(given)) {
    throw new SameworldError('invalid_ref', 'This is not a ref. Pass the object that cache.raw.put returned, whole.')
  }
  const access = labelsOf(given.access)
  // The id is worked out again, so a ref with its labels removed, or from another tenant, names nothing here.
  const ref = refOf(scope, { ...given, access }, given)
  await admit(engine, asking, 'read', access)
  const vault = ref.id === given.id ? await Vault.open(engine, scope, asker.parent?.call.epoch) : undefined
  const record = await vault?.get<ArtifactRecord>(ARTIFACT_PREFIX + ref.id)
  if (typeof record === 'string') throw corruptArtifact(ref.id)
  if (!vault || !record || !isRetained(vault, record.keptFrom, record.expiresAt)) {
    throw new SameworldError(
      'artifact_missing',
      `This tenant has no artifact ${given.id}: it was never put here, or its retention has ended. Put it again.`,
    )
  }
  return { vault, record, ref: { ...ref, size: record.ref.size }, cache: 'hit' }
}

async function readWhole({ vault, record }: Opened, store: ArtifactStore): Promise<Uint8Array> {
  const whole = new Uint8Array(record.ref.size)
  let filled = 0
  for await (const part of download(vault, store, record)) {
    whole.set(part, filled)
    filled += part.length
  }
  return whole
}

function streamOf({ vault, record }: Opened, store: ArtifactStore, callerOrRun: unknown): ReadableStream<Uint8Array> {
  const parts = download(vault, store, record)
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>) => {
    const next = await parts.next().catch((error) => {
      spoilParent(callerOrRun)
      throw error
    })
    if (next.done) controller.close()
    else controller.enqueue(next.value)
  }
  return new ReadableStream({ pull }, { highWaterMark: 0 })
}

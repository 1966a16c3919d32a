/** From a result down to the bytes that it rests on. */
import { SameworldError } from '../base/errors.ts'
import type { ArtifactRef, Evidence, Provenance } from '../base/provenance.ts'
import { ARTIFACT_PREFIX, type ArtifactRecord, isArtifactRef, isRetained } from '../engine/catalog.ts'
import type { Entry, Step } from '../engine/entry.ts'
import type { LedgerRecord } from '../engine/ledger.ts'
import type { Vault } from '../engine/vault.ts'
import { hashValue } from '../key/encode.ts'
import { isKey } from '../key/manifest.ts'
import { notFound, type Seen, seenEntries, seenEntry } from './entries.ts'
import { provenanceOf, type SeenRecord, seenRecords } from './records.ts'
import { readEntry } from './validity.ts'
import { soleField, type Viewer } from './viewer.ts'

export type LineageTarget = { readonly key: string } | { readonly id: string }

export interface LineageStep extends Provenance {
  readonly state: Step['state']
  /** Exactly what `compute` was given. */
  readonly input: unknown
  /** The entry has expired, or the input is past retention, or it was too large to keep with its parent and its own entry is gone. */
  readonly inputOmitted?: true
  /** The part of `evidence` that comes from none of its nested runs. */
  readonly ownEvidence: readonly Evidence[]
}

export interface Lineage {
  /** The run that was asked for, then every run under it, once. Each one's `nested` has the ids of its children. */
  readonly steps: readonly LineageStep[]
  /** What the first step's `live` returned, if it is a decision. */
  readonly live: unknown
  /** `available` says that `cache.raw.get` will find it. */
  readonly artifacts: readonly { readonly ref: ArtifactRef; readonly available: boolean }[]
}

type Run = Pick<Step, 'provenance' | 'state' | 'input' | 'inputOmitted'>

/** An entry or a ledger record: a run, with all those under it. */
interface Tree {
  readonly vault: Vault
  readonly top: Run
  readonly under: readonly Run[]
  readonly live: unknown
  readonly withheld?: true | undefined
}

const RUN_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/
export const isRunId = (text: unknown): text is string => typeof text === 'string' && RUN_ID.test(text)

export async function lineage(viewer: Viewer, target: LineageTarget): Promise<Lineage> {
  const [field, name] = soleField(target)
  if (!((field === 'key' && isKey(name)) || (field === 'id' && isRunId(name)))) {
    throw new SameworldError('invalid_target', 'lineage() takes { key: result.key } or { id: result.provenance.id }.')
  }
  await viewer.admit()
  const isIt = ({ provenance }: Pick<Run, 'provenance'>) => provenance[field] === name
  const holdsIt = (record: LedgerRecord) => record[field] === name || record.steps.some(isIt)
  const tree =
    (await (field === 'key' ? entryByKey(viewer, name) : newestOf(seenRecords(viewer, { id: name })))) ??
    (await newestOf(seenRecords(viewer, {}, holdsIt))) ??
    (field === 'id' ? await firstEntry(viewer, (entry) => isIt(entry) || entry.trail().steps.some(isIt)) : undefined)
  const root = tree && [tree.top, ...tree.under].find(isIt)
  if (tree === undefined || root === undefined) throw notFound(`run with ${field} ${name}`)

  const runs = new Map([root, ...tree.under].map((run) => [run.provenance.id, run]))
  const childrenOf = ({ provenance }: Run) => provenance.nested.flatMap(({ id }) => runs.get(id) ?? [])
  const reached = new Set([root])
  for (const run of reached) for (const child of childrenOf(run)) reached.add(child)
  const refs = new Map(root.provenance.evidence.filter(isArtifactRef).map((ref) => [ref.id, ref]))
  return {
    steps: await Promise.all([...reached].map((run) => stepOf(tree, run, childrenOf(run)))),
    live: root === tree.top ? tree.live : undefined,
    artifacts: await Promise.all(
      [...refs.values()].map(async (ref) => ({ ref, available: await isAvailable(tree.vault, ref) })),
    ),
  }
}

function treeOfEntry({ vault, entry: { provenance, state }, trail, withheld }: Seen): Tree {
  return { vault, top: { provenance, state, input: trail.input }, under: trail.steps, live: trail.live, withheld }
}

async function entryByKey(viewer: Viewer, key: string): Promise<Tree | undefined> {
  const seen = await seenEntry(viewer, key)
  // The ledger knows a decision's retention, and so can show all of one that has expired.
  return seen?.withheld && seen.entry.provenance.layer === 'decision' ? undefined : seen && treeOfEntry(seen)
}

async function firstEntry(viewer: Viewer, fits: (entry: Entry) => boolean): Promise<Tree | undefined> {
  if (viewer.engine.store.entries.list) for await (const seen of seenEntries(viewer, fits)) return treeOfEntry(seen)
  return undefined
}

async function newestOf(records: AsyncIterable<SeenRecord>): Promise<Tree | undefined> {
  let newest: SeenRecord | undefined
  for await (const seen of records) if (seen.record.producedAt >= (newest?.record.producedAt ?? 0)) newest = seen
  if (newest === undefined) return undefined
  const { state, input, steps, live } = newest.record
  return { vault: newest.vault, top: { provenance: provenanceOf(newest.record), state, input }, under: steps, live }
}

async function stepOf(tree: Tree, run: Run, children: readonly Run[]): Promise<LineageStep> {
  const { provenance, state } = run
  const inherited = new Set(children.flatMap((child) => child.provenance.evidence.map((each) => hashValue(each))))
  const ownEvidence = provenance.evidence.filter((each) => !inherited.has(hashValue(each)))
  return { ...provenance, state, ...(await inputOf(tree, run)), ownEvidence }
}

async function inputOf({ vault, top, withheld }: Tree, run: Run): Promise<Pick<LineageStep, 'input' | 'inputOmitted'>> {
  const omitted = { input: undefined, inputOmitted: true } as const
  // What a decision rests on is kept for as long as the decision.
  const { producedAt } = (top.provenance.layer === 'decision' ? top : run).provenance
  if (withheld || !isRetained(vault, producedAt)) return omitted
  if (!run.inputOmitted) return { input: run.input }
  const own = await readEntry(vault, run.provenance.key)
  return typeof own === 'object' ? { input: own.entry.trail().input } : omitted
}

async function isAvailable(vault: Vault, { id }: ArtifactRef): Promise<boolean> {
  const record = await vault.get<ArtifactRecord>(ARTIFACT_PREFIX + id)
  if (typeof record !== 'object' || record.damaged) return false
  return isRetained(vault, record.keptFrom, record.expiresAt)
}

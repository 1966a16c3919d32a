import { VALIDITIES } from '../base/choices.ts'
import { SameworldError } from '../base/errors.ts'
import { checkOption, checkOptions } from '../base/options.ts'
import type { Layer, Provenance } from '../base/provenance.ts'
import type { Entry, Step, Trail } from '../engine/entry.ts'
import { ENTRY_PREFIX } from '../engine/shelf.ts'
import type { Vault } from '../engine/vault.ts'
import { isKey } from '../key/manifest.ts'
import { judge, readEntry, type Standing, type Stored, type Validity, withNewerVersions } from './validity.ts'
import type { Viewer } from './viewer.ts'
import { listEntryStore, visit } from './walk.ts'

export interface EntryFilter {
  readonly task?: string | undefined
  readonly layer?: Layer | undefined
  readonly validity?: Validity | undefined
  /** The first characters of the key. */
  readonly keyPrefix?: string | undefined
  readonly limit?: number | undefined
}

export interface EntrySummary extends Provenance, Standing {
  readonly state: 'found' | 'absent'
  readonly input: unknown
  /** It has expired, so its input and value are not shown. */
  readonly withheld?: true
  /** Bytes in the store. */
  readonly size: number
}

export interface EntryDetail extends EntrySummary {
  readonly value: unknown
  /** Who said that it is absent. */
  readonly source: string | undefined
  /** What a decision's `live` returned. */
  readonly live: unknown
}

/** An entry that the viewer may see, and that is still retained. */
export interface Seen extends Stored {
  readonly vault: Vault
  readonly trail: Trail
  readonly standing: Standing
  readonly withheld?: true
}

async function see(viewer: Viewer, vault: Vault, { entry, size }: Stored): Promise<Seen | undefined> {
  const trail = entry.trail()
  const judged = (await viewer.maySee(entry.provenance, trail.steps)) && (await judge(vault, entry))
  if (!judged) return undefined
  const standing = await withNewerVersions(viewer, vault, judged, entry.provenance, trail.steps)
  if (!judged.changes.some(({ reason }) => reason === 'expired')) return { vault, entry, size, trail, standing }
  // An entry does not say whether its lifetime or its tenant's retention ended it, so what it held is not shown.
  const steps = trail.steps.map((step): Step => ({ ...step, input: undefined, inputOmitted: true }))
  const emptied = { input: undefined, inputSize: 0, live: undefined, steps }
  return { vault, entry: { ...entry, value: undefined }, size, trail: emptied, standing, withheld: true }
}

/** Damaged entries are passed over, as a lookup would; `verify` names them. */
export async function* seenEntries(
  viewer: Viewer,
  fits: (entry: Entry) => boolean,
  keyPrefix = '',
): AsyncGenerator<Seen> {
  const { host, store } = viewer.engine
  for await (const vault of viewer.vaults()) {
    yield* visit(host, listEntryStore(store.entries, vault.scope, ENTRY_PREFIX + keyPrefix), async ({ name }) => {
      const stored = await readEntry(vault, name.slice(ENTRY_PREFIX.length))
      return typeof stored === 'object' && fits(stored.entry) ? see(viewer, vault, stored) : undefined
    })
  }
}

export async function seenEntry(viewer: Viewer, key: string): Promise<Seen | undefined> {
  for await (const vault of viewer.vaults()) {
    const stored = await readEntry(vault, key)
    if (typeof stored === 'object') return see(viewer, vault, stored)
  }
  return undefined
}

function summaryOf({ entry, trail, size, standing, withheld }: Seen): EntrySummary {
  const state = entry.state as EntrySummary['state']
  return { ...entry.provenance, state, ...standing, input: trail.input, ...(withheld && { withheld }), size }
}

export async function* listEntries(viewer: Viewer, filter: EntryFilter): AsyncGenerator<EntrySummary> {
  checkOptions(filter, ['task', 'layer', 'validity', 'keyPrefix', 'limit'], 'The filter of entries()')
  const { task, layer, validity, keyPrefix = '', limit = Infinity } = filter
  checkOption(limit > 0, 'limit', 'a number above 0')
  checkOption(validity === undefined || VALIDITIES.includes(validity), 'validity', `one of ${VALIDITIES.join(', ')}`)
  checkOption(/^[0-9a-f]{0,64}$/.test(keyPrefix), 'keyPrefix', 'at most 64 of the characters 0-9 and a-f')
  await viewer.admit(task)
  const fits = ({ provenance }: Entry) =>
    (task ?? provenance.task) === provenance.task && (layer ?? provenance.layer) === provenance.layer
  let listed = 0
  for await (const seen of seenEntries(viewer, fits, keyPrefix)) {
    if (validity !== undefined && seen.standing.validity !== validity) continue
    yield summaryOf(seen)
    if (++listed >= limit) return
  }
}

export async function showEntry(viewer: Viewer, key: string): Promise<EntryDetail> {
  if (!isKey(key)) {
    throw new SameworldError('invalid_target', 'A key is 64 of the characters 0-9 and a-f, as in result.key.')
  }
  await viewer.admit()
  const seen = await seenEntry(viewer, key)
  if (seen === undefined) throw notFound(`entry with key ${key}`)
  return { ...summaryOf(seen), value: seen.entry.value, source: seen.entry.source, live: seen.trail.live }
}

/** The same for what is not there and for what the viewer may not see. */
export const notFound = (what: string) =>
  new SameworldError(
    'not_found',
    `There is no ${what} here. It was never stored, or it has been evicted, damaged or erased, or its retention has ended.`,
  )

/** From an artifact or an entity up to the results that rest on it. */
import { SameworldError } from '../base/errors.ts'
import type { ArtifactRef, Provenance } from '../base/provenance.ts'
import { isArtifactRef } from '../engine/catalog.ts'
import type { Step } from '../engine/entry.ts'
import { isKey } from '../key/manifest.ts'
import { seenEntries } from './entries.ts'
import { provenanceOf, seenRecords } from './records.ts'
import type { Validity } from './validity.ts'
import { soleField, type Viewer } from './viewer.ts'

export type DependentsTarget = { readonly artifact: ArtifactRef | string } | { readonly entity: string }

export interface Dependent extends Provenance {
  readonly state: Step['state']
  /** Unset for a run that only the ledger has. */
  readonly validity: Validity | undefined
}

/** Reads every entry and record in reach: there is no index, which each write would have to pay for. */
export async function* dependents(viewer: Viewer, target: DependentsTarget): AsyncGenerator<Dependent> {
  const restsOn = restingOn(target)
  await viewer.admit()
  const decisions = new Set<string>()
  for await (const { entry, standing } of seenEntries(viewer, ({ provenance }) => restsOn(provenance))) {
    if (entry.provenance.layer === 'decision') decisions.add(entry.provenance.id)
    yield { ...entry.provenance, state: entry.state, validity: standing.validity }
  }
  for await (const { record } of seenRecords(viewer, {}, (each) => restsOn(each) && !decisions.has(each.id))) {
    yield { ...provenanceOf(record), state: record.state, validity: undefined }
  }
}

function restingOn(target: DependentsTarget): (run: Provenance) => boolean {
  const [kind, value] = soleField(target)
  if (kind === 'entity' && typeof value === 'string') return ({ entities }) => entities.includes(value)
  const id = isArtifactRef(value) ? value.id : value
  if (kind === 'artifact' && isKey(id)) {
    return ({ evidence }) => evidence.some((each) => isArtifactRef(each) && (each.id === id || each.sha256 === id))
  }
  throw new SameworldError(
    'invalid_target',
    "dependents() takes { artifact: ref } (or its id or sha256) or { entity: 'order:42' }.",
  )
}

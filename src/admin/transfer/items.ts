/** What an export holds, in this order, so that whatever an item rests on is imported before it. */
import { SITE_PREFIX } from '../../economics/site-record.ts'
import { ARTIFACT_PREFIX, type ArtifactRecord } from '../../engine/catalog.ts'
import { DECISION_PREFIX, type LedgerRecord } from '../../engine/ledger.ts'
import type { Pointer } from '../../engine/shelf.ts'
import { isSealed } from '../verify.ts'

export type Item =
  /** Any other record of the authority's, such as the snapshot that a model's name stands for. */
  | { readonly kind: 'record'; readonly name: string; readonly record: object }
  /** Followed by its parts. */
  | { readonly kind: 'artifact'; readonly record: ArtifactRecord }
  | { readonly kind: 'part'; readonly bytes: Uint8Array }
  | { readonly kind: 'run'; readonly record: LedgerRecord }
  /** The entry in its plain stored form. It has the pointer if it is its question's latest answer. */
  | { readonly kind: 'entry'; readonly plain: Uint8Array; readonly pointer: Pointer | undefined }

/** The meter's counts stay behind, since they are of this store's traffic. */
export const isOtherRecord = (name: string): boolean =>
  isSealed(name) && ![ARTIFACT_PREFIX, DECISION_PREFIX, SITE_PREFIX].some((prefix) => name.startsWith(prefix))

export interface Contents {
  /** Unset for the shared entries. */
  readonly tenant: string | undefined
  entries: number
  artifacts: number
  decisions: number
  failures: number
}

export function noContents(tenant: string | undefined): Contents {
  return { tenant, entries: 0, artifacts: 0, decisions: 0, failures: 0 }
}

export function tally(contents: Contents, item: Item): void {
  if (item.kind === 'entry') contents.entries++
  else if (item.kind === 'artifact') contents.artifacts++
  else if (item.kind === 'run') contents[item.record.layer === 'decision' ? 'decisions' : 'failures']++
}

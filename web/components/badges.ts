import type { Validity } from '../../src/admin/validity.ts'
import type { RunStatus } from '../../src/base/provenance.ts'
import type { Verdict } from '../../src/economics/rule.ts'
import { VERDICTS } from '../../src/economics/rule.ts'
import { inWords } from '../format.ts'
import { badge, type Tone } from './parts.ts'

export const VERDICT_TONES: Record<Verdict, Tone> = { cache: 'good', do_not_cache: 'bad', not_enough_data: 'plain' }
const STATUS_TONES: Record<RunStatus, Tone> = { complete: 'good', partial: 'warn', failed: 'bad' }
export const VALIDITY_TONES: Record<Validity, Tone> = {
  valid: 'good',
  superseded: 'warn',
  expired: 'plain',
  invalidated: 'bad',
}

export const verdictBadge = (verdict: Verdict) => badge(VERDICT_TONES[verdict], inWords(VERDICTS[verdict]))
export const statusBadge = (status: RunStatus) => badge(STATUS_TONES[status], inWords(status))
export const validityBadge = (validity: Validity) => badge(VALIDITY_TONES[validity], inWords(validity))

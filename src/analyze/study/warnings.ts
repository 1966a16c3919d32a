import { percent } from '../../base/figures.ts'
import { proportion } from '../../economics/index.ts'
import type { Warning } from '../report.ts'
import type { Neighbours, Pairs } from './answers.ts'

const FEW_REPEATS = 0.05

interface Signs extends Neighbours {
  readonly requests: number
  readonly hits: number
  readonly wantingVariety: number
}

const differing = ({ differed, count }: Pairs) => proportion(differed, count)

/** Reasons not to cache that the rule cannot see. Each needs more evidence than chance would give. */
export function warningsOf({ requests, hits, wantingVariety, sameUser, otherUser, fresh }: Signs): Warning[] {
  const warnings: Warning[] = []
  const again = differing(fresh.count > 0 ? fresh : sameUser)
  if (2 * wantingVariety > requests) {
    warnings.push({
      code: 'wants_variety',
      message: `${percent(wantingVariety / requests)} of requests ask for variety (a temperature above 0 and no seed, or several choices). A cache would give everyone the same answer.`,
    })
  } else if (again.low > 0.5) {
    warnings.push({
      code: 'wants_variety',
      message: `Asking again gave another answer ${percent(again.value)} of the time. If that is why users ask again, do not cache.`,
    })
  }
  if (proportion(hits, requests).high < FEW_REPEATS) {
    warnings.push({
      code: 'few_repeats',
      message: `Inputs hardly repeat: ${percent(hits / requests)} of calls would hit.`,
    })
  }
  const [own, others] = [differing(sameUser), differing(otherUser)]
  // Where no user asks twice, chance cannot be told from the user, and the safe reading is the user.
  const byUser = others.low > own.high || (others.low > 0.5 && own.low <= 0.5 && own.value < others.low)
  if (byUser) {
    const against = sameUser.count > 0 ? `, against ${percent(own.value)} for the same user` : ''
    warnings.push({
      code: 'differs_by_user',
      message: `Another user got another answer ${percent(others.value)} of the time${against}, and the key does not name the user. Add varyBy: ['principal'], or do not cache.`,
    })
  }
  return warnings
}

/**
 * An alias such as `gpt-4o` moves to new snapshots. Each answer depends on an entity for the snapshot that gave it, and
 * a record in the authority says which is current. A snapshot not seen before replaces it, and invalidates its entity.
 *
 * During a rollout both answer. The old one's answers are then not stored, and do not unseat the new one, unless so
 * many come in a row that the provider must have gone back. Each return doubles the number needed.
 */
import type { Run } from '../../engine/run.ts'
import type { Vault } from '../../engine/vault.ts'
import { hashValue } from '../../key/encode.ts'
import { invalidateOwn, vaultOf } from '../../layers/builtin.ts'
import type { Question } from './question.ts'

interface Alias {
  readonly current: string
  readonly retired: readonly string[]
  /** Retired, but perhaps not yet invalidated: whoever next reads the record finishes the job. */
  readonly unmarked: readonly string[]
  /** How many answers in a row have come from a retired snapshot. */
  readonly streak: number
  readonly returns: number
}

const STREAK_TO_RETURN = 5
const MOST_RETIRED = 16
const LONGEST_NAME = 200

function afterSeeing(snapshot: string, alias: Alias | undefined): Alias {
  if (alias === undefined) return { current: snapshot, retired: [], unmarked: [], streak: 0, returns: 0 }
  if (snapshot === alias.current) return alias.streak === 0 ? alias : { ...alias, streak: 0 }
  const isBack = alias.retired.includes(snapshot)
  if (isBack && alias.streak + 1 < STREAK_TO_RETURN * 2 ** alias.returns) return { ...alias, streak: alias.streak + 1 }
  return {
    current: snapshot,
    retired: [...alias.retired.filter((old) => old !== snapshot), alias.current].slice(-MOST_RETIRED),
    unmarked: [...new Set([...alias.unmarked, alias.current])],
    streak: 0,
    returns: isBack ? alias.returns + 1 : 0,
  }
}

/** One alias for all the APIs of a server, so that a miss on any of them speaks for the others. */
function aliasOf({ route, path, model }: Question): string {
  const match = route.path.exec(path)
  return hashValue([path.slice(0, match?.index), match?.groups?.model, model]).slice(0, 16)
}

/** Notes which snapshot answered. Gives the reason when its answer may not be stored. */
export async function noteSnapshot(
  run: Run,
  question: Question,
  model: string | undefined,
): Promise<string | undefined> {
  const vault = vaultOf(run)
  if (vault === undefined || model === undefined) return undefined
  const snapshot = model.slice(0, LONGEST_NAME)
  const alias = aliasOf(question)
  const entityOf = (name: string) => `model:${name}@${alias}`
  // Providers sometimes repeat the alias, which says nothing against the snapshot that they named before.
  const isEcho = model === question.model
  try {
    const change = (known: Alias | undefined) => (isEcho && known) || afterSeeing(snapshot, known)
    const current = await record(vault, `m/${alias}`, change, entityOf)
    run.dependsOn(entityOf(current))
    return isEcho || current === snapshot ? undefined : 'retired_snapshot'
  } catch (error) {
    vault.engine.survive(error, 'authority', vault.scope.tenant)
    return 'store_unavailable'
  }
}

/** Gives the current snapshot. The record changes before the mark, or an old answer could be stored between the two. */
async function record(
  vault: Vault,
  name: string,
  change: (alias: Alias | undefined) => Alias,
  entityOf: (snapshot: string) => string,
): Promise<string> {
  const { current, unmarked } = (await vault.update(name, change, { durable: true })) as Alias
  if (unmarked.length === 0) return current
  await invalidateOwn(vault.engine, vault.scope, unmarked.map(entityOf))
  await vault.update<Alias>(name, (alias) => (alias?.current === current ? { ...alias, unmarked: [] } : alias))
  return current
}

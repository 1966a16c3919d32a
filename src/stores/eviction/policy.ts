import type { Budgets } from './budgets.ts'

export interface Ranked {
  readonly size: number
  readonly rank: number
}

/** One tenant's entries. */
export interface Shelf<Entry extends Ranked> {
  readonly scope: string
  readonly bytes: number
  /** The entry of lowest rank, sparing the newest if there is another: a miss writes twice, and must keep both. */
  coldest(): Entry
}

/** What the policy needs of a store. No operation may scan tenants or entries. A shelf is never empty. */
export interface Shelves<Entry extends Ranked> {
  readonly bytes: number
  readonly count: number
  find(scope: string): Shelf<Entry> | undefined
  largest(): Shelf<Entry>
  /** Each shelf in turn. */
  next(): Shelf<Entry>
  evict(entry: Entry): void
}

/** Whether an entry can be held at all. One entry may not take the half of the budget that protects other tenants. */
export function fits(shelves: Shelves<Ranked>, budgets: Budgets, scope: string, size: number): boolean {
  if (size > budgets.maxBytesPerTenant) return false
  if (size <= budgets.maxBytes / 2) return true
  const ofOthers = shelves.bytes - (shelves.find(scope)?.bytes ?? 0)
  return size <= budgets.maxBytes - ofOthers
}

/** Evicts until `scope` has room for an entry that `fits`. */
export function makeRoom<Entry extends Ranked>(shelves: Shelves<Entry>, budgets: Budgets, scope: string, size: number) {
  let own = shelves.find(scope)
  for (; own && own.bytes + size > budgets.maxBytesPerTenant; own = shelves.find(scope)) shelves.evict(own.coldest())
  for (; shelves.bytes + size > budgets.maxBytes; own = shelves.find(scope)) {
    shelves.evict(own && shelves.count === 1 ? own.coldest() : chooseVictim(shelves, budgets, own, size))
  }
}

/**
 * Half the budget is reserved, in equal parts, for the tenants that hold entries; the rest goes to whatever ranks
 * highest. Three shelves are compared: the writer's, the largest (which always exceeds its reserve) and one in rotation
 * (which finds tenants that have gone quiet).
 */
function chooseVictim<Entry extends Ranked>(
  shelves: Shelves<Entry>,
  budgets: Budgets,
  own: Shelf<Entry> | undefined,
  incoming: number,
): Entry {
  const reserve = Math.min(budgets.maxBytes / 2, shelves.bytes) / (shelves.count + (own ? 0 : 1))
  let victim: Entry | undefined
  let victimClaim = Infinity
  for (const shelf of [shelves.largest(), shelves.next(), own]) {
    if (!shelf) continue
    const isOwn = shelf.scope === own?.scope
    if (!isOwn && shelf.bytes < reserve) continue
    const entry = shelf.coldest()
    const left = shelf.bytes - entry.size + (isOwn ? incoming : 0)
    // A reserve is broken only when entries are so large, or tenants so many, that nobody has one to spare.
    const claim = left >= reserve ? 0 : isOwn ? 2 : 1
    if (!victim || claim < victimClaim || (claim === victimClaim && entry.rank < victim.rank)) {
      victim = entry
      victimClaim = claim
    }
  }
  return victim as Entry
}

import type { PrefixCause } from '../../base/provider-events.ts'
import type { Prices } from '../prices.ts'
import type { Block, Outline } from './outline.ts'
import { isReply, isToolResult } from './parts.ts'
import { formatPath } from './request.ts'
import type { PrefixRules } from './rules.ts'
import { changeBetween, type TextChange, textOfPart } from './text-change.ts'

/** Where and why two requests part. It holds places and counts, and none of their text. */
export interface Divergence {
  readonly cause: PrefixCause
  /** Where the shared prefix ends, such as `messages[0].content`. Empty when nothing differs. */
  readonly path: string
  /** Of the first character that differs, when the change is inside a text. */
  readonly offset: number | undefined
  readonly message: string
  readonly sharedTokens: number
  /** Tokens that both requests hold and that the cache cannot serve to the second. */
  readonly lostTokens: number
}

const LAST = 'Move it after the fixed text, into the last message.'
const EXPLANATIONS: Readonly<Record<PrefixCause, readonly [what: string, fix: string]>> = {
  none: ['One request continues or repeats the other', 'All that they share can be read from the cache.'],
  new_content: ['New content begins', 'All that comes before it can be read from the cache.'],
  below_minimum: ['The shared prefix is too short to be cached', 'Put more of the fixed text first.'],
  model_changed: ['The model changed', 'Each model has a cache of its own.'],
  setting_changed: ['A setting changed', 'Keep it the same for all calls that share a prefix.'],
  tools_reordered: ['The same tools come in another order', 'Sort them by name.'],
  tools_changed: ['A tool was added, removed or edited', 'Send the same tools every time.'],
  key_order: ['The same JSON has its keys in another order', 'Build it in a fixed order.'],
  timestamp: ['A date or time changed', LAST],
  id: ['An id or number changed', LAST],
  whitespace: ['Only white space changed', 'Render the text the same way every time.'],
  instructions_changed: ['The instructions changed', 'Put the fixed text first, and what varies in a later block.'],
  history_changed: ['An earlier message was changed or dropped', 'Only append, or trim seldom and by a lot.'],
  varying_first: ['Text that varies comes before text that does not', 'Put the fixed text first.'],
  mixed_block: ['Fixed and varying text share one block', 'A marker can only end a block, so split it in two.'],
}

/** Less than this in common after a change is chance, such as a greeting. */
const NOTICEABLE_TOKENS = 64

/** The index of the first block at which the two differ, or at which one ends. */
export function partingOf(previous: Outline, next: Outline): number {
  const index = next.blocks.findIndex((block, nth) => block.hash !== previous.blocks[nth]?.hash)
  return index < 0 ? next.blocks.length : index
}

export function divergenceOf(previous: Outline, next: Outline, rules: PrefixRules): Divergence {
  const index = partingOf(previous, next)
  const [old, now] = [previous.blocks[index], next.blocks[index]]
  let sharedTokens = next.blocks[index - 1]?.tokens ?? 0
  let cause: PrefixCause = 'none'
  let lostTokens = 0
  let change: TextChange | undefined
  let at = old && now

  if (old && now) {
    // What was removed is named by where it stood.
    if (rank(old) < rank(now)) at = old
    const moved = previous.blocks.slice(index).some((block) => block.ownHash === now.ownHash)
    if (!moved && old.part.role === now.part.role && now.part.role !== 'setting')
      change = changeBetween(old.part, now.part)
    const alike = change ? Math.round((sizeOf(next, index) * change.offset) / (textOfPart(now.part).length || 1)) : 0
    const kept = keptTokens(previous, next, index)
    // Without markers a prefix can end inside a block.
    if (rules.maxMarkers === 0) sharedTokens += alike
    lostTokens = Math.max(0, rules.maxMarkers === 0 ? kept - alike : kept)
    cause = causeOf(previous, next, index, at as Block, change, kept - alike)
    if (at?.part.section === 'messages' && at.part.role !== 'setting' && lostTokens < NOTICEABLE_TOKENS) {
      cause = 'new_content'
      lostTokens = 0
    }
  }

  const isShort = sharedTokens < rules.minTokens
  const staysShort = sharedTokens + lostTokens < rules.minTokens
  if (isShort && (cause === 'none' || cause === 'new_content')) cause = 'below_minimum'
  if (staysShort && cause !== 'below_minimum') lostTokens = 0
  else if (isShort) lostTokens += sharedTokens

  const path = at ? formatPath(at.part.path) : ''
  const [what, fix] = EXPLANATIONS[cause]
  const where = path && cause !== 'below_minimum' ? ` at ${path}${change ? `, character ${change.offset}` : ''}` : ''
  const loss = lostTokens > 0 ? `, so about ${lostTokens} repeated tokens are billed in full` : ''
  const minimum = staysShort ? ` This model caches nothing under ${rules.minTokens} tokens.` : ''
  const message = `${what}${where}${loss}. ${fix}${minimum}`
  return { cause, path, offset: change?.offset, message, sharedTokens, lostTokens }
}

/** The discount that the lost tokens would have had. */
export function lostUsdOf(lostTokens: number, next: Outline, seller: string, prices: Prices): number | undefined {
  const rates = prices.rates(seller, next.model, next.tokens)
  return rates && lostTokens * (rates.input - rates.read)
}

const sizeOf = ({ blocks }: Outline, index: number) =>
  (blocks[index] as Block).tokens - (blocks[index - 1]?.tokens ?? 0)

/** A block's place in the rendered order. */
const rank = ({ part }: Block) =>
  2 * ['tools', 'system', 'messages'].indexOf(part.section) + (part.role === 'setting' ? 0 : 1)

function causeOf(
  previous: Outline,
  next: Outline,
  index: number,
  { part }: Block,
  change: TextChange | undefined,
  keptAfterChange: number,
): PrefixCause {
  if (part.role === 'setting') return part.path[0] === 'model' ? 'model_changed' : 'setting_changed'
  if (part.role === 'tools') {
    const tools = ({ blocks }: Outline) =>
      blocks
        .filter((block) => block.part.role === 'tools')
        .map((block) => block.ownHash)
        .sort()
        .join()
    if (tools(previous) === tools(next)) return 'tools_reordered'
    return change?.kind === 'key_order' || change?.kind === 'timestamp' ? change.kind : 'tools_changed'
  }
  if (part.section === 'system') return change?.kind ?? 'instructions_changed'
  if (keptAfterChange < NOTICEABLE_TOKENS) return 'mixed_block'
  const isHistory = previous.blocks.slice(index).some((block) => isReply(block.part.role) || isToolResult(block.part))
  return change?.kind ?? (isHistory ? 'history_changed' : 'varying_first')
}

/** Tokens of `next`, from the parting on, that `previous` has as well. */
function keptTokens(previous: Outline, next: Outline, parting: number): number {
  const rest = previous.blocks.slice(parting)
  const byHash = new Set(rest.map((block) => block.ownHash))
  const byPath = new Map(rest.map((block) => [formatPath(block.part.path), block]))
  let kept = 0
  let isAnotherConversation = false
  for (let index = parting; index < next.blocks.length; index++) {
    const { part, ownHash } = next.blocks[index] as Block
    // Two conversations may well fetch the same things. No placement would let them share those.
    if (isAnotherConversation && (isReply(part.role) || isToolResult(part))) break
    const old = index === parting ? rest[0] : byPath.get(formatPath(part.path))
    let share = byHash.has(ownHash) ? 1 : 0
    if (share === 0 && old?.part.role === part.role && part.role !== 'setting') {
      const { offset, keptAfter } = changeBetween(old.part, part)
      share = (offset + keptAfter) / (textOfPart(part).length || 1)
    }
    kept += share * sizeOf(next, index)
    const isSpeech = part.section === 'messages' && part.role !== 'setting' && !isToolResult(part)
    if (isSpeech && share < 1) isAnotherConversation ||= share < 0.9 || sizeOf(next, index) < NOTICEABLE_TOKENS
  }
  return Math.round(kept)
}

import type { Call, Context } from './call.ts'
import { isPlaceholder } from './placeholders.ts'

export interface Span {
  readonly id: string | undefined
  readonly parent: string | undefined
  readonly tenant?: string | undefined
  readonly user?: string | undefined
  /** Set if the span stands for a call to a model. */
  readonly call: Call | undefined
  readonly line: number
  readonly size: number
}

/** Exporters write a trace's spans close together, so only so much text has to be held. */
const HELD_CHARACTERS = 24 * 1024 * 1024
const DEEPEST = 200

/** Counts once a call that each layer of a program has wrapped in a span of its own. */
export class Traces {
  private readonly context: Context
  private readonly held = new Map<unknown, Map<unknown, Span>>()
  private heldSize = 0

  constructor(context: Context) {
    this.context = context
  }

  add(trace: string | undefined, span: Span): void {
    const spans = this.held.get(trace) ?? new Map<unknown, Span>()
    // The trace that was added to longest ago goes first.
    this.held.delete(trace)
    this.held.set(trace, spans)
    // Exports that overlap give a span twice.
    if (spans.has(span.id)) return
    spans.set(span.id ?? span, span)
    this.heldSize += span.size
    if (this.heldSize > HELD_CHARACTERS) this.release(HELD_CHARACTERS / 2)
  }

  release(keep = -1): void {
    for (const [trace, spans] of this.held) {
      if (this.heldSize <= keep) return
      this.held.delete(trace)
      for (const { size } of spans.values()) this.heldSize -= size
      this.count(spans)
    }
  }

  /** The innermost span that has the request stands for the call; without one, the innermost span does. */
  private count(spans: Map<unknown, Span>): void {
    const calls = [...spans.values()].filter((span) => span.call)
    const hasRequest = (span: Span) => span.call !== undefined && !isPlaceholder(span.call.input)
    const wrappers = new Set<Span>()
    for (const span of calls) {
      const isFull = hasRequest(span)
      for (const outer of ancestorsOf(span, spans)) if (isFull || !hasRequest(outer)) wrappers.add(outer)
    }
    for (const span of calls) {
      if (!span.call || wrappers.has(span)) continue
      const ancestors = ancestorsOf(span, spans)
      if (!hasRequest(span) && ancestors.some(hasRequest)) continue
      span.call.tenant ??= ancestors.find(({ tenant }) => tenant)?.tenant
      span.call.user ??= ancestors.find(({ user }) => user)?.user
      this.context.add(span.call, span.line, span.size)
    }
  }
}

function ancestorsOf(span: Span, spans: Map<unknown, Span>): Span[] {
  const ancestors: Span[] = []
  for (let outer = spans.get(span.parent); outer && outer !== span; outer = spans.get(outer.parent)) {
    if (ancestors.push(outer) === DEEPEST) break
  }
  return ancestors
}

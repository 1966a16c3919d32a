import { LRUCache } from 'lru-cache'
import { InputIndex } from '../../key/input-index.ts'
import { capture } from '../../value/capture.ts'
import type { Question } from './question.ts'
import type { Body } from './types.ts'

interface Known {
  readonly input: { readonly url: string; readonly body: Body }
  /** Only tells the items apart: the point is not to hash. */
  readonly inputHash: string
  readonly tenant: string
  readonly question: Question
}

const BUDGET_BYTES = 32 * 2 ** 20
const LARGEST_BODY = BUDGET_BYTES / 16
const ITEM_BYTES = 600
const HASH_BYTES = 100

/** Finds the question for the exact bytes of a request that has hit before, without parsing or hashing them. */
export class Memo {
  readonly #tenants = new Map<string, InputIndex<Known>>()
  readonly #recent = new LRUCache<Known, Known>({ maxSize: BUDGET_BYTES, dispose: (known) => this.#unlist(known) })
  #count = 0

  find(tenant: string, url: string, body: Body): Question | undefined {
    const known = this.#tenants.get(tenant)?.find({ url, body })
    return known && this.#recent.get(known)?.question
  }

  add(tenant: string, body: Body, question: Question): void {
    if (body.length > LARGEST_BODY || this.find(tenant, question.url, body)) return
    const { value: input, size } = capture({ url: question.url, body })
    const known = { input, inputHash: String(this.#count++), tenant, question }
    const index = this.#tenants.get(tenant) ?? new InputIndex<Known>()
    this.#tenants.set(tenant, index)
    index.add(known)
    // One that lies too deep in the index would only take up room.
    if (index.find(input) !== known) this.#unlist(known)
    else this.#recent.set(known, known, { size: size + ITEM_BYTES + HASH_BYTES * (question.inputs?.length ?? 0) })
  }

  forget(tenant: string): void {
    if (!this.#tenants.has(tenant)) return
    for (const known of [...this.#recent.values()]) if (known.tenant === tenant) this.#recent.delete(known)
  }

  #unlist(known: Known): void {
    const index = this.#tenants.get(known.tenant)
    index?.remove(known)
    if (index?.size === 0) this.#tenants.delete(known.tenant)
  }
}

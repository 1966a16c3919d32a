// Checked by the compiler alone: each `@ts-expect-error` fails the build if the mistake under it is accepted.
import type OpenAI from 'openai'
import { absent, createCache, incomplete, local, perTenant } from 'sameworld'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'

interface User {
  tenant: string
  principal: string
  locale: string
  context: { db: Map<string, string> }
}
declare const user: User

const cache = createCache({ authorize: (caller: User) => caller.principal !== '' })
const compute = (text: string) => text.length

const summarize = cache.derived('summarize', {
  versions: { model: 'gpt-5.6', prompt: perTenant(async (tenant) => `for ${tenant}`), params: null },
  varyBy: ['locale'],
  async compute({ orderId }: { orderId: string }, run) {
    expectTypeOf(run.versions.model).toEqualTypeOf<'gpt-5.6'>()
    expectTypeOf(run.versions.prompt).toEqualTypeOf<string>()
    expectTypeOf(run.caller.locale).toEqualTypeOf<string>()
    // @ts-expect-error what is not keyed cannot be seen
    run.caller.principal
    const order = run.context.db.get(orderId)
    if (order === '') return incomplete({ source: 'orders', value: { text: '' } })
    return order ? { text: order } : absent({ source: 'orders' })
  },
})
expectTypeOf(await summarize(user, { orderId: '1' })).toEqualTypeOf<{ text: string }>()
expectTypeOf(await summarize.many(user, [{ orderId: '1' }])).toEqualTypeOf<{ text: string }[]>()
const result = await summarize.lookup(user, { orderId: '1' })
if (result.state === 'found') expectTypeOf(result.value).toEqualTypeOf<{ text: string }>()
// @ts-expect-error the input is inferred from compute
await summarize(user, { order: '1' })
// @ts-expect-error the caller is what authorize takes
await summarize({ tenant: 'acme' }, { orderId: '1' })

const nesting = cache.derived('nesting', { compute: (id: string, run) => summarize(run, { orderId: id }) })
expectTypeOf(await nesting(user, '1')).toEqualTypeOf<{ text: string }>()

// @ts-expect-error naming a model makes prompt and params required
cache.derived('a', { versions: { model: 'm', prompt: 'p' }, compute })
// @ts-expect-error a bare function is no version
cache.derived('a', { versions: { prompt: () => 'p' }, compute })
// @ts-expect-error a misspelt option
cache.derived('a', { tll: '5m', compute })
// @ts-expect-error the caller has no such field
cache.derived('a', { varyBy: ['region'], compute })
// @ts-expect-error a shared task sees no tenant
cache.derived('a', { shared: 'public', compute: (_: string, run) => run.caller.tenant })
// @ts-expect-error a retrieval task names its ranker
cache.retrieval('a', { versions: { corpus: 1 }, compute: () => [{ tenant: 'acme' }] })
// @ts-expect-error chunks name their tenant
cache.retrieval('a', { versions: { corpus: 1, ranker: 1 }, compute: () => [{ text: 'x' }] })

const parsed = cache.derived('parsed', {
  output: z.object({ n: z.number() }),
  compute: (t: string): unknown => JSON.parse(t),
})
expectTypeOf(await parsed(user, '{}')).toEqualTypeOf<{ n: number }>()

const embed = cache.derived('embed', { computeMany: async (texts: string[]) => texts.map(() => [0.5]), batchSize: 8 })
expectTypeOf(await embed(user, 'text')).toEqualTypeOf<number[]>()

const refund = cache.decision('refund', {
  versions: { code: 1 },
  live: (_: { amount: number }) => ({ policy: { limit: 50 }, environment: 'prod', approval: null }),
  compute: ({ amount }, run) => ({ approved: amount <= run.live.policy.limit }),
  recheck: (decision, _, caller) => !decision.approved || caller.principal === 'boss',
})
expectTypeOf(await refund(user, { amount: 1 })).toEqualTypeOf<{ approved: boolean }>()
const rules = { live: () => ({ policy: 1, environment: 1, approval: 1 }), compute, recheck: () => true }
// @ts-expect-error a decision names its code
cache.decision('a', { versions: {}, ...rules })
// @ts-expect-error a decision is never stale
cache.decision('a', { versions: { code: 1 }, staleFor: '1m', ...rules })

const words = cache.stream('words', {
  async *compute(text: string) {
    yield* text.split(' ')
  },
  complete: (chunks) => chunks.at(-1)?.endsWith('.') === true,
})
for await (const word of words(user, 'a b.')) expectTypeOf(word).toEqualTypeOf<string>()

// Without a typed `authorize`, any caller with a tenant will do.
const open = createCache({ authorize: (caller) => caller.role === 'admin' })
const constant = open.derived('constant', { varyBy: ['locale'], compute: () => 1 })
await Promise.all([constant(local), constant(user), constant({ tenant: 'acme', role: 'admin' })])

// Versions go to an SDK as they are, lists included.
type Json = string | readonly Json[] | { readonly [name: string]: Json }
declare const openai: OpenAI
declare const settings: Json
cache.derived('chat', {
  versions: {
    model: 'gpt-5.6',
    prompt: [{ role: 'system', content: 'Be brief.' }],
    params: { stop: ['END'], tools: [{ type: 'function', function: { name: 'find' } }] },
    other: { since: new Date(0), names: new Set(['a']), settings },
  },
  compute(content: string, { versions: { model, prompt, params, other } }) {
    expectTypeOf(other.since).toEqualTypeOf<Date>()
    expectTypeOf(other.names).toEqualTypeOf<Set<string>>()
    expectTypeOf(other.settings).toExtend<Json>()
    return openai.chat.completions.create({ model, messages: [...prompt, { role: 'user', content }], ...params })
  },
})

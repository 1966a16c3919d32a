import assert from 'node:assert/strict'
import { unavailable } from 'sameworld'
import { type Cases, down, hold, is, rejectsWith } from './world.ts'

function refunds(w, { onCompute = (_runs): unknown => undefined, evidence = {} } = {}) {
  const world: any = { policy: 1, permits: () => true, runs: 0 }
  const amount = (_, run, runs) => run.dependsOn('order:1') ?? runs
  const order = w.task(amount, evidence, w.cache, 'order')
  const decide = w.cache.decision('refund', {
    versions: { code: 1 },
    live: () => world.live ?? { policy: world.policy, environment: 'prod', approval: null },
    async compute(input, run) {
      const decision = { amount: await order(run, input), policy: run.live.policy }
      await onCompute(++world.runs)
      return decision
    },
    recheck: (...args) => world.permits(...args),
  })
  return { world, order, decide }
}

export const decisions: Cases = {
  async 'a new policy computes the decision again, from cached evidence'(w) {
    const { world, order, decide } = refunds(w)
    await decide(w.a, 1)
    is(await decide.lookup(w.a, 1), 'hit')
    world.policy = 2
    is(await decide.lookup(w.a, 1), 'miss', { value: { amount: 1, policy: 2 } })
    assert.equal(order.runs, 1)
    await w.cache.invalidate(w.a, { entity: 'order:1' })
    is(await decide.lookup(w.a, 1), 'miss', { value: { amount: 2, policy: 2 } })
  },

  async 'recheck is asked before every return, of each caller, and only true passes'(w) {
    const held = hold()
    const { world, decide } = refunds(w, { onCompute: held.pass })
    const [boss, intern] = [w.caller('a', { may: true }), w.caller('a', { may: 'yes' })]
    world.permits = async (decision, input, caller) => decision.amount === input && caller.may
    const first = decide.lookup(intern, 1)
    await held.reached
    const joined = [decide.lookup(boss, 1), decide.lookup(intern, 1)]
    await w.quiet()
    held.release()
    const results = [
      await first,
      ...(await Promise.all(joined)),
      await decide.lookup(intern, 1),
      await decide.lookup(boss, 1),
    ]
    assert.deepEqual(
      results.map((result) => result.state),
      ['denied', 'found', 'denied', 'denied', 'found'],
    )
    is(results[3], 'bypass', { reason: 'recheck_refused', value: undefined })
    assert.equal(world.runs, 1)
  },

  async 'a policy or evidence that changes meanwhile means starting again'(w) {
    const byPolicy = refunds(w, { onCompute: (runs) => runs === 1 && byPolicy.world.policy++ })
    assert.deepEqual(await byPolicy.decide(w.a, 1), { amount: 1, policy: 2 })
    const byEvidence = refunds(w, { onCompute: (runs) => runs === 1 && w.cache.invalidate(w.b, { entity: 'order:1' }) })
    assert.deepEqual(await byEvidence.decide(w.b, 1), { amount: 2, policy: 1 })
  },

  async 'a world that keeps changing means refusing'(w) {
    const { world, decide } = refunds(w, { onCompute: () => world.policy++ })
    is(await decide.lookup(w.a, 1), 'miss', {
      state: 'upstream_unavailable',
      reason: 'world_changed',
      value: undefined,
    })
    assert.equal(world.runs, 2)
  },

  async 'nothing stale is served under a decision'(w) {
    const { order, decide } = refunds(w, { evidence: { ttl: '1m', staleFor: '1h' } })
    await order(w.a, 1)
    w.advance(61_000)
    assert.equal((await decide(w.a, 1)).amount, 2)
  },

  async 'a parent that nests a decision is neither stored nor shared'(w) {
    const { world, decide } = refunds(w)
    world.permits = (_, __, caller) => caller.may === true
    const held = hold()
    const agent = w.task((n, run) => held.pass().then(() => decide(run, n)))
    const first = agent.lookup(w.caller('a', { may: true }), 1)
    await held.reached
    const second = rejectsWith(agent(w.a, 1), 'denied')
    await w.quiet()
    held.release()
    is(await first, 'miss', { state: 'found', reason: 'nested_decision' })
    await second
  },

  async 'without its authority, its ledger or its policy, a decision refuses'(w) {
    const { world, decide } = refunds(w)
    await decide(w.a, 1)
    world.live = unavailable({ source: 'policy service' })
    is(await decide.lookup(w.a, 1), 'bypass', { state: 'upstream_unavailable', source: 'policy service' })
    world.live = undefined
    w.faults['authority.swap'] = (real, _, name) => (name.startsWith('d/') ? down() : real())
    is(await decide.lookup(w.a, 2), 'miss', {
      state: 'upstream_unavailable',
      reason: 'ledger_unavailable',
      value: undefined,
    })
    w.faults['authority.*'] = down
    is(await decide.lookup(w.a, 1), 'bypass', { state: 'upstream_unavailable', reason: 'store_unavailable' })
    assert.equal(world.runs, 2)
  },

  async "a user's decisions are in their own ledger and the tenant's, not another user's"(w) {
    const rules = { versions: { code: 1 }, live: () => ({ policy: 1 }), compute: (n) => n, recheck: () => true }
    const decide = w.cache.decision('decide', { ...rules, varyBy: ['principal'] })
    const [one, two] = [w.caller('a', { principal: 1 }), w.caller('a', { principal: 2 })]
    await Promise.all([decide(one, 1), decide(two, 2)])
    const inputs = async (caller) => (await w.cache.ledger(caller)).map((record) => record.input).sort()
    assert.deepEqual([await inputs(one), await inputs(two), await inputs(w.a)], [[1], [2], [1, 2]])
  },

  async 'the ledger keeps each decision with its policy and the inputs under it'(w) {
    const { decide } = refunds(w)
    const { provenance } = await decide.lookup(w.a, 'order 1')
    await decide(w.a, 'order 1')
    await w.cache.invalidate(w.a, { all: true })
    w.faults['entries.get'] = () => undefined
    const [record, ...others] = await w.process().ledger(w.a, { task: 'refund' })
    assert.deepEqual(
      [record.id, record.value, record.live.policy, others],
      [provenance.id, { amount: 1, policy: 1 }, 1, []],
    )
    assert.deepEqual(
      record.steps.map((step) => [step.provenance.task, step.input]),
      [['order', 'order 1']],
    )
    assert.deepEqual(await w.cache.ledger(w.b), [])
    w.allow = (_, { task }) => task !== 'order'
    assert.deepEqual(await w.cache.ledger(w.a), [])
  },
}

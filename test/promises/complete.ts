import assert from 'node:assert/strict'
import { perTenant } from 'sameworld'
import { type Cases, hold, is, rejectsWith, sharesEntries } from './world.ts'

const counting = (_, __, runs) => runs

/** top → middle → leaf */
function chain(w, leafOptions = {}, cache = w.cache) {
  const compute = (input, run) => {
    run.dependsOn('doc:1')
    return `${input}:${run.versions.corpus}`
  }
  const leaf = w.task(compute, { versions: { code: 1, corpus: 'v1' }, ...leafOptions }, cache, 'leaf')
  const middle = w.task((input, run) => leaf(run, input), {}, cache, 'middle')
  return { leaf, top: w.task((input, run) => middle(run, input), {}, cache, 'top') }
}

export const complete: Cases = {
  async 'any difference in the input is a miss'(w) {
    const task = w.task(counting)
    const base = { model: 'm', reasoning: { effort: 'low' }, image: new Uint8Array([1]), tools: ['a', 'b'] }
    const inputs = [
      base,
      { ...base, reasoning: { effort: 'high' } },
      { ...base, unheardOf: true },
      { ...base, image: new Uint8Array([2]) },
      { ...base, tools: ['b', 'a'] },
      { ...base, tools: ["a','b"] },
      { schema: { properties: { x: 1, y: 1 } } },
      { schema: { properties: { y: 1, x: 1 } } },
    ]
    for (const input of inputs) is(await task.lookup(w.a, input), 'miss')
    for (const [index, input] of inputs.entries()) is(await task.lookup(w.a, input), 'hit', { value: index + 1 })
  },

  async 'the order of fields, a producer that edits its input and another process change nothing'(w) {
    const edit = (input) => input.list.push('edited')
    const task = w.task(edit)
    const input = { list: [1], b: 2 }
    const pending = task(w.a, input)
    input.b = 3
    await pending
    assert.deepEqual(input.list, [1])
    is(await task.lookup(w.a, { b: 2, list: [1] }), 'hit')
    if (sharesEntries(w)) is(await w.task(edit, {}, w.process()).lookup(w.a, { b: 2, list: [1] }), 'hit')
  },

  async 'a tenant and a task cannot be mistaken for another pair'(w) {
    const first = await w.task(() => 1, {}, w.cache, 'b:k').lookup(w.a, 0)
    const second = await w.task(() => 2, {}, w.cache, 'k').lookup(w.caller('a:b'), 0)
    is(second, 'miss', { value: 2 })
    assert.notEqual(first.key, second.key)
  },

  async 'a changed version is a miss that names it, and each handle keeps its own'(w) {
    const withPrompt = (prompt) => w.task(() => prompt, { versions: { code: 1, model: 'm', prompt, params: null } })
    const old = withPrompt('Be brief.')
    await old(w.a, 1)
    const result = await withPrompt('Be kind.').lookup(w.a, 1)
    is(result, 'miss', { value: 'Be kind.' })
    if (sharesEntries(w))
      assert.deepEqual([result.reason, result.changes[0].message], ['version_changed', 'prompt changed'])
    is(await old.lookup(w.a, 1), 'hit', { value: 'Be brief.' })
    is(
      await w
        .task(
          () => 0,
          { versions: { code: 1, model: 'm', prompt: 'Be brief.', params: null } },
          w.process({ version: 2 }),
        )
        .lookup(w.a, 1),
      'miss',
    )
  },

  async 'changed code is a miss'(w) {
    await w.cache.derived('task', { compute: (n) => n + 1 })(w.a, 1)
    is(await w.cache.derived('task', { compute: (n) => n + 2 }).lookup(w.a, 1), 'miss', { value: 3 })
  },

  async 'a version two levels down is checked, with its name in the explanation'(w) {
    const { top } = chain(w)
    await top(w.a, 'q')
    is(await top.lookup(w.a, 'q'), 'hit')
    const result = await chain(w, { versions: { code: 1, corpus: 'v2' } }).top.lookup(w.a, 'q')
    is(result, 'miss', { value: 'q:v2', reason: 'nested_changed' })
    assert.equal(result.changes[0].message, 'nested task `leaf`: corpus changed')
  },

  async "so is a tenant's own version, read on every call"(w) {
    const corpus = { [w.a.tenant]: 'a1', [w.b.tenant]: 'b1' }
    const { top } = chain(w, { versions: { code: 1, corpus: perTenant(async (tenant) => corpus[tenant]) } })
    await Promise.all([top(w.a, 'q'), top(w.b, 'q')])
    corpus[w.a.tenant] = 'a2'
    is(await top.lookup(w.a, 'q'), 'miss', { value: 'q:a2' })
    is(await top.lookup(w.b, 'q'), 'hit', { value: 'q:b1' })
  },

  async 'so are its entities, its task, its key and its lifetime, also when it was a hit'(w) {
    const { top, leaf } = chain(w, { ttl: '1h' })
    const { key } = await leaf.lookup(w.a, 'q')
    await top(w.a, 'q')
    for (const target of [{ entity: 'doc:1' }, { task: 'leaf' }, { key }]) {
      await w.cache.invalidate(w.a, target)
      is(await top.lookup(w.a, 'q'), 'miss', { reason: 'invalidated' })
      is(await top.lookup(w.a, 'q'), 'hit')
    }
    w.advance(3_601_000)
    is(await top.lookup(w.a, 'q'), 'miss', { reason: 'expired' })
    assert.equal(leaf.runs, 5)
  },

  async 'a parent misses where its nested task is not defined'(w) {
    await chain(w).top(w.a, 'q')
    const result = await w.task(() => 'alone', {}, w.process(), 'top').lookup(w.a, 'q')
    is(result, 'miss', { value: 'alone' })
    if (sharesEntries(w)) assert.equal(result.reason, 'nested_unknown')
  },

  async 'samples stay apart at every depth'(w) {
    const leaf = w.task(counting, {}, w.cache, 'leaf')
    const top = w.task((input, run) => leaf(run, input))
    const draw = async () => [await top(w.a, 1, { sample: 0 }), await top(w.a, 1, { sample: 1 }), await top(w.a, 1)]
    assert.deepEqual(await draw(), [1, 2, 3])
    assert.deepEqual(await draw(), [1, 2, 3])
  },

  async 'a nested task that is narrower than its parent is an error'(w) {
    const tenants = w.task(counting, {}, w.cache, 'tenants')
    const personal = w.task(counting, { varyBy: ['principal'] }, w.cache, 'personal')
    const caller = w.caller('a', { principal: 'u1' })
    await rejectsWith(w.task((n, run) => tenants(run, n), { shared: 'why' })(caller, 1), 'narrower_nested_task')
    await rejectsWith(w.task((n, run) => personal(run, n))(caller, 1), 'narrower_nested_task')
    await rejectsWith(w.task((n, run) => tenants(run.caller, n))(caller, 1), 'invalid_caller')
  },

  async 'one input of a batch may need another, but not itself'(w) {
    const children = { root: ['a', 'b'], a: ['b'], b: [], x: ['x', 'y'], y: ['x', 'y'] }
    const sizeOf = async (id, run) => (await size.many(run, children[id])).reduce((sum, n) => sum + n, 1)
    const size = w.cache.derived('size', { computeMany: (ids, run) => Promise.all(ids.map((id) => sizeOf(id, run))) })
    assert.deepEqual(await size.many(w.a, ['root', 'a', 'b']), [4, 2, 1])
    await rejectsWith(size.many(w.a, ['x', 'y']), 'cycle')
  },

  async 'a cycle is an error, also between two calls that began apart'(w) {
    const self = w.task((n, run) => self(run, n), {}, w.cache, 'self')
    await rejectsWith(self(w.a, 1), 'cycle')
    const held = hold()
    const ring = w.task(async (n, run) => {
      await held.pass()
      return ring(run, 1 - n)
    })
    const first = rejectsWith(ring(w.a, 0), 'cycle')
    await held.reached
    const second = rejectsWith(ring(w.a, 1), 'cycle')
    await w.quiet()
    held.release()
    await Promise.all([first, second])
  },
}

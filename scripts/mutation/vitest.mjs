// As much of vitest as the fast tests use, with its own matchers. It only collects the tests.
import { hash } from 'node:crypto'
import { format } from 'node:util'
import { chai, JestAsymmetricMatchers, JestChaiExpect, JestExtend } from '@vitest/expect'

/** These take too long to run for every mutant, or need more of vitest. */
const LEFT_OUT =
  /up to the limits|a long chain|under fake timers|written with short|it finds each of|encoding, at 1000000 characters/

export const tests = new Map()
let group = ''

export function test(name, ...rest) {
  add(name, rest.at(-1), rest.at(-1))
}

test.each = (rows) => (name, body) => {
  for (const [index, row] of rows.entries()) {
    const values = rows.every(Array.isArray) ? row : [row]
    const shown = values.slice(0, name.split('%').length - 1)
    add(`${format(name.replace(/%[oj]/g, '%s'), ...shown).slice(0, 200)} (${index})`, body, () => body(...values))
  }
}

export function describe(name, define) {
  const outer = group
  group = `${outer}${name} `
  define()
  group = outer
}

// The source is part of the name, so that an edited test counts as a new one.
function add(name, source, run) {
  if (!LEFT_OUT.test(name)) tests.set(`${group}${name} #${hash('md5', String(source)).slice(0, 6)}`, run)
}

for (const plugin of [JestExtend, JestChaiExpect, JestAsymmetricMatchers]) chai.use(plugin)
globalThis[Symbol.for('expect-global')] = chai.expect
export const { expect } = chai
export const vi = undefined
export const onTestFinished = undefined

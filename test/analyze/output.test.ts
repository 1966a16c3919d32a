import { expect, test } from 'vitest'
import { clip, jsonText, progress, safeText, table } from '../../src/cli/output/index.ts'

const HOSTILE = 'a\x1b[2J\x9b\u202e\n\u2028b'

test('control and bidirectional characters are spelt out', () => {
  expect(safeText(HOSTILE)).toBe('a\\u001b[2J\\u009b\\u202e\\n\\u2028b')
  expect(safeText('Grüße 日本 👩‍👩‍👧')).toBe('Grüße 日本 👩‍👩‍👧')
})

test('JSON keeps the value and shows no such character', () => {
  expect(jsonText(HOSTILE)).toMatch(/^[ -~]*$/)
  expect(JSON.parse(jsonText({ HOSTILE }))).toEqual({ HOSTILE })
})

test('a table lines up wide, combining and escaped characters', () => {
  const rows = [
    ['日本語', 1],
    ['e\u0301', 22],
    ['👩‍👩‍👧\n', 333],
  ]
  expect(table(['task', { title: 'n', align: 'right' }], rows).split('\n')).toEqual([
    'task      n',
    '日本語    1',
    'e\u0301        22',
    '👩‍👩‍👧\\n    333',
  ])
  expect(clip('日本語です', 6)).toBe('日本…')
})

test.each([
  [true, ['\r\x1b[KReading ████████████░░░░░░░░░░░░ 50%', '\r\x1b[K']],
  [false, []],
])('the progress bar shows only on a terminal (%s), after a moment', (isTTY, expected) => {
  const written: string[] = []
  let time = 0
  const bar = progress('Reading', { isTTY, write: (text) => written.push(text) }, () => time)
  bar.update(1, 10)
  time = 1000
  bar.update(5, 10)
  bar.stop()
  expect(written).toEqual(expected)
})

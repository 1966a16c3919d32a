import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { chunk } from '../../examples/ask/documents.ts'
import { objections } from '../../examples/ask/policy.ts'
import { RANKER, rank } from '../../examples/ask/search.ts'

function project(files) {
  const root = mkdtempSync(join(tmpdir(), 'sameworld-ask-'))
  onTestFinished(() => rmSync(root, { recursive: true }))
  mkdirSync(join(root, 'docs'))
  const write = (path, content) => writeFileSync(join(root, path), content)
  for (const [name, content] of Object.entries(files)) write(`docs/${name}`, content)
  write('policy.json', '{}')
  const ask = async (...args) => {
    const command = [
      '--import',
      'tsx',
      'examples/ask/main.ts',
      '--dir',
      'cache',
      '--policy',
      'policy.json',
      'docs',
      ...args,
    ]
    const env = { ...process.env, INIT_CWD: root, OPENAI_API_KEY: '', OPENAI_BASE_URL: '' }
    const { stdout, stderr, code = 0 } = await promisify(execFile)(process.execPath, command, { env }).catch((e) => e)
    const rows = [...stdout.matchAll(/^\w+ \((\w+)\) +(\d+) +(\d+)/gm)].map(
      ([, name, hits, misses]) => `${name} ${hits}/${misses}`,
    )
    return { stdout, stderr, code, rows: rows.join(', ') }
  }
  return { root, write, ask }
}

const FILES = {
  'refunds.md': '# Refunds\n\nRefunds are paid within 14 days.',
  'shipping.txt': 'Parcels leave the warehouse on Mondays.',
}

test('a second run hits, an edit parses one file, and a new policy recomputes the decision alone', async () => {
  const { ask, write } = project(FILES)
  const first = await ask('When are refunds paid?')
  expect(first.stdout).toMatch(/within 14 days\.\n\nNo model was used.* refunds\.md/)
  expect(first.rows).toBe('files 0/2, parse 0/2, search 0/1, answer 0/1, review 0/1')
  expect((await ask('When are  refunds paid? ')).rows).toBe('files 2/0, parse 2/0, search 1/0, answer 1/0, review 1/0')

  write('docs/shipping.txt', 'Parcels leave on Fridays.')
  const edited = await ask('When are refunds paid?')
  expect(edited.rows).toBe('files 1/1, parse 1/1, search 0/1, answer 1/0, review 0/1')
  expect(edited.stdout).toContain('nested task `search`: corpus changed')

  write('policy.json', '\ufeff{ "blockedTerms": ["14 DAYS"] }\r\n')
  const refused = await ask('When are refunds paid?')
  expect(refused.rows).toBe('files 2/0, parse 2/0, search 1/0, answer 1/0, review 0/1')
  expect(refused.stdout).toMatch(/may not be sent.*policy changed/s)
  expect(refused.stdout).not.toContain('Refunds are paid')
})

test('--model asks the server once for a whole answer, and again after a cut one', async () => {
  const requests: any[] = []
  const server = createServer(async (request, response) => {
    const finish_reason = requests.push(await json(request)) === 1 ? 'length' : 'stop'
    response.setHeader('content-type', 'application/json')
    response.end(JSON.stringify({ choices: [{ finish_reason, message: { content: 'In two \x1b[2Jweeks.' } }] }))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const args = ['refunds', '--model', 'small', '--base-url', `http://127.0.0.1:${(server.address() as any).port}/v1`]
  const { ask } = project(FILES)
  expect(await ask(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining('only part of an answer') })
  expect((await ask(...args)).stdout).toContain('In two \ufffd[2Jweeks.\n\nAnswered by small from refunds.md')
  expect((await ask(...args)).rows).toContain('answer 1/0')
  expect(requests.map(({ model }) => model)).toEqual(['small', 'small'])
  expect(requests[1].messages[1].content).toContain('within 14 days')
})

test('files that cannot be read are named, and a bad policy stops the run with its cause', async () => {
  const { ask, write } = project({
    'jp.md': '返金は十四日以内に支払われます。',
    'old.txt': Buffer.from('café', 'latin1'),
  })
  expect(await ask('返金')).toMatchObject({
    stdout: expect.stringContaining('十四日'),
    stderr: expect.stringContaining('old.txt: it is not UTF-8'),
  })
  expect((await ask('zebras')).stdout).toContain('No passage matches')
  write('policy.json', '{ "blockedTerm": [] }')
  expect(await ask('返金')).toMatchObject({ code: 1, stderr: expect.stringContaining('blockedTerm') })
})

test('line endings do not change the chunks, and no chunk is past the size', () => {
  const text = `# One\n\nshort\n\n${'word '.repeat(50)}\n\n## Two\n${'x'.repeat(100)}\n`
  const chunks = chunk(text, 40)
  expect(chunk(text.replaceAll('\n', '\r\n'), 40)).toEqual(chunks)
  expect(Math.max(...chunks.map((piece) => piece.text.length))).toBe(40)
  expect(
    chunks
      .map((piece) => piece.text)
      .join('')
      .replace(/\s/g, ''),
  ).toBe(`short${'word'.repeat(50)}${'x'.repeat(100)}`)
  expect(chunks.at(-1)?.heading).toBe('Two')
})

test('a heading needs no blank line before it, and a comment in a code block is none', () => {
  const code = '```sh\nfoo\n\n# a comment\nbar\n```'
  expect(chunk(`Intro\n# Lions\nroar\n## Install\n${code}\n# End\nbye`, 900)).toEqual([
    { heading: '', text: 'Intro' },
    { heading: 'Lions', text: 'roar' },
    { heading: 'Install', text: code },
    { heading: 'End', text: 'bye' },
  ])
})

test('the policy and the search see through line breaks, encodings of accents and spellings of a path', () => {
  const rules = { blockedTerms: ['do not share', 'caf\u00e9'], blockedSources: ['./internal/', 'hr\\pay'] }
  expect(objections(rules, 'Do not\nshare the cafe\u0301.', ['Internal/a.md', 'hr/pay.md', 'open.md'])).toEqual([
    'it contains "do not share"',
    'it contains "caf\u00e9"',
    'it rests on Internal/a.md',
    'it rests on hr/pay.md',
  ])
  expect(rank([{ heading: '', text: 'The cafe\u0301 opens.' }], 'caf\u00e9', RANKER)).toHaveLength(1)
})

test('a link does not give a blocked file another name', async () => {
  const { root, ask, write } = project({ 'pay.md': 'Salaries are listed here.' })
  symlinkSync('pay.md', join(root, 'docs/open.md'))
  write('policy.json', '{ "blockedSources": ["pay.md"] }')
  expect(await ask('salaries')).toMatchObject({
    stdout: expect.stringContaining('may not be sent, because it rests on pay.md'),
    stderr: expect.stringContaining('open.md: it is a link'),
  })
})

test('a reader that leaves early is no error', async () => {
  const { root } = project(FILES)
  const args = ['examples/ask/main.ts', '--dir', join(root, 'cache'), join(root, 'docs'), 'refunds']
  const child = spawn(process.execPath, ['--import', 'tsx', ...args], { stdio: ['ignore', 'pipe', 'ignore'] })
  child.stdout.destroy()
  expect(await once(child, 'exit')).toEqual([0, null])
})

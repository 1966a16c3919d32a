import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { disk } from 'sameworld/disk'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { acme, contentsOf, filesIn, flipped, globex, scratch, shop } from '../admin/shop.ts'

const KEY = 'k'.repeat(32)
const HOSTILE = 'x\x1b]0;owned\x07\x1b[2J\u009b31m\u202e\r'
const root = fileURLToPath(new URL('../..', import.meta.url))
const home = mkdtempSync(join(tmpdir(), 'sameworld-cli-'))
const main = join(home, 'package/main.js')
let filled: any

beforeAll(async () => {
  // Bundled once, since compiling for each run would take most of the time.
  const entryPoints = [join(root, 'src/cli/main.ts')]
  await build({
    entryPoints,
    outdir: join(home, 'package'),
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  })
  cpSync(join(root, 'package.json'), join(home, 'package/package.json'))
  symlinkSync(join(root, 'node_modules'), join(home, 'package/node_modules'), 'junction')

  const app = shop({ store: disk(join(home, '.sameworld')), masterKey: KEY })
  filled = await app.fill(acme)
  filled.typed = await app.echo.lookup(globex, {
    big: 1n,
    when: new Date(0),
    bytes: Uint8Array.of(1),
    set: new Set([1]),
  })
  const hostile = app.cache.derived(HOSTILE, {
    versions: { [HOSTILE]: HOSTILE },
    async compute(input, run) {
      run.dependsOn(HOSTILE)
      await app.cache.raw.put(run, 'x', { source: HOSTILE, access: HOSTILE })
      return input
    },
  })
  filled.hostile = await hostile.lookup({ tenant: HOSTILE }, { [HOSTILE]: HOSTILE })
  await app.cache.invalidate({ tenant: HOSTILE }, { entity: HOSTILE })
  await app.cache.close()
})
afterAll(() => rmSync(home, { recursive: true, force: true }))

/** Runs the command in a directory that holds its own copy of the store. */
function workspace() {
  const cwd = scratch()
  cpSync(join(home, '.sameworld'), join(cwd, '.sameworld'), { recursive: true })
  const run = (args: string | string[], env: object = { SAMEWORLD_MASTER_KEY: KEY }) =>
    new Promise<{ code: number; out: string; err: string }>((resolve) => {
      const argv = [main, ...(Array.isArray(args) ? args : args.split(' '))]
      execFile(process.execPath, argv, { cwd, env: { ...env } }, (error, out, err) =>
        resolve({ code: Number(error?.code ?? 0), out, err }),
      )
    })
  const json = async (args: string, env?: object) => JSON.parse((await run(`${args} --json`, env)).out)
  async function contents() {
    const store = disk(join(cwd, '.sameworld'))
    return contentsOf(store).finally(store.entries.close)
  }
  return { cwd, run, json, contents }
}

const oneLine = (code: number, cause: RegExp) => ({
  code,
  out: '',
  err: expect.stringMatching(new RegExp(`^[^\n]*${cause.source}[^\n]*\n$`)),
})

it("takes a command's flags before it too", async () => {
  const { run } = workspace()
  const [before, after] = await Promise.all([run('--tenant acme --json ls'), run('ls --tenant acme --json')])
  expect(before).toEqual({ ...after, code: 0 })
})

it('goes from a listing to an entry, its lineage, its invalidation and its removal', async () => {
  const { run, json } = workspace()
  const key = (await run('ls --tenant acme --task summarize')).out.split('\n')[1].split(' ')[0]
  expect(filled.summary.key.startsWith(key)).toBe(true)
  expect((await run(`show ${key}`)).out).toMatch(
    /^entities +order:42$[\s\S]*^value +'order 42: returns within 30 days'$/m,
  )
  expect((await run(`lineage ${filled.decision.provenance.id}`)).out).toMatch(
    /^refund.*└─ summarize.*└─ search.*corpus=c1.*└─ artifact \w+ \(terms.txt, 22 B\)\n$/s,
  )
  expect((await json(`lineage --artifact ${filled.ref.id}`)).map(({ task }) => task).sort()).toEqual([
    'refund',
    'search',
    'summarize',
  ])
  expect((await run(`explain ${key}`)).code).toBe(0)
  expect((await run('invalidate --tenant acme --entity order:42')).out).toBe('Invalidated order:42 in tenant acme.\n')
  expect(await run(`explain ${key}`)).toMatchObject({
    code: 1,
    out: expect.stringContaining('order:42 was invalidated at'),
  })
  expect(await json('gc --tenant acme')).toMatchObject({ entries: 2, decisions: 0 })
  expect(await json('gc --tenant acme --retention 1ms')).toMatchObject({ entries: 1, decisions: 1, artifacts: 1 })
})

it("shows holdings and verdicts, and prints JSON that keeps a value's types", async () => {
  const { run, json } = workspace()
  expect((await run('stats')).out).toMatch(
    /^acme +3 \(.*^acme +summarize +2 +50.00% +\$0.01\d* +\$0.01\d* +not enough data \[1\]$.*^\[1\] \w/ms,
  )
  expect((await json('stats --tenant globex')).sites).toMatchObject([{ task: 'echo', totals: { calls: 1 } }])
  expect(await json('ls --task none')).toEqual([])
  expect((await json(`show ${filled.typed.key}`)).value).toEqual({
    big: { $type: 'BigInt', value: '1' },
    when: { $type: 'Date', value: '1970-01-01T00:00:00.000Z' },
    bytes: { $type: 'Uint8Array', size: 1, text: '\x01' },
    set: { $type: 'Set', value: [1] },
  })
})

it('sends no stored control sequence to the terminal', async () => {
  const { run } = workspace()
  const { key } = filled.hostile
  const commands = [
    'stats',
    'ls',
    'ls --json',
    `show ${key}`,
    `show ${key} --json`,
    `explain ${key}`,
    `lineage ${key}`,
  ].map((line) => line.split(' '))
  for (const command of [
    ...commands,
    ['lineage', '--entity', HOSTILE],
    ['export', 'x', '--tenant', HOSTILE],
    ['import', 'x'],
    ['erase', '-y', HOSTILE],
  ]) {
    const { out, err } = await run(command)
    expect(out + err, command[0]).toContain('owned')
    expect((out + err).replaceAll('\n', ''), command[0]).not.toMatch(/[\p{Cc}\u202e]/u)
  }
})

it('finds a decision by the start of its key after its entry has gone', async () => {
  const { run } = workspace()
  await run('invalidate --entity order:42')
  await run('gc')
  expect(await run(`show ${filled.decision.key.slice(0, 8)}`)).toMatchObject({ code: 3 })
  expect((await run(`lineage ${filled.decision.key.slice(0, 8)}`)).out).toMatch(/^refund.*└─ summarize/s)
})

it('invalidates a task that the store does not know, and says so', async () => {
  const { run, json, cwd } = workspace()
  expect(await run('invalidate --task sumarize')).toEqual({
    code: 0,
    out: 'Invalidated task sumarize in every tenant and among shared entries.\n',
    err: "Warning: No task 'sumarize' is known in this store. Did you mean 'summarize'?\n",
  })
  expect((await json('invalidate --task orders.Search')).warning).toMatchObject({ similar: ['search'] })
  expect((await run('invalidate --task echo --tenant acme')).err).toMatch(/known in tenant acme. `sameworld stats`/)
  // A task that has never stored anything.
  expect(await run('invalidate --task flaky')).toMatchObject({ code: 0, err: '' })

  const app = shop({ store: disk(join(cwd, '.sameworld')), masterKey: KEY })
  await app.rates(acme, 'eur')
  await app.cache.close()
  expect((await json('invalidate --task rates --tenant acme')).warning.code).toBe('shared_task')

  // An import brings entries, and no counts.
  await run('export acme.swx --tenant acme')
  await run('import acme.swx --dir ci')
  expect(await json('invalidate --task search --dir ci')).toEqual({ invalidated: { task: 'search' } })

  expect((await json('invalidate --task summarize', {})).warning.code).toBe('task_unchecked')
  expect((await json(`explain ${filled.summary.key}`)).validity).toBe('invalidated')
})

it('erases only when told so', async () => {
  const { run, json } = workspace()
  expect(await run('erase acme')).toEqual(oneLine(2, /Add --yes/))
  expect(await json('ls --tenant acme')).toHaveLength(3)
  expect(await run('erase acme --yes', {})).toEqual({ code: 0, out: 'Erased tenant acme.\n', err: '' })
  expect(await run('ls --tenant acme')).toEqual(oneLine(3, /no tenant 'acme'/))
})

it('verifies, and exits with 1 on damage', async () => {
  const { run, cwd } = workspace()
  expect(await run('verify')).toMatchObject({ code: 0, out: expect.stringContaining('no damage') })
  for (const [path, bytes] of filesIn(cwd)) if (path.includes('part-')) writeFileSync(path, flipped(bytes, 40))
  expect(await run('verify --tenant acme')).toMatchObject({
    code: 1,
    out: expect.stringMatching(new RegExp(`acme +part +damaged +${filled.ref.id}`)),
  })
})

it('changes and removes the master key, which a file may hold', async () => {
  const { run, json, cwd } = workspace()
  writeFileSync(join(cwd, 'new.key'), `${'n'.repeat(32)}\r\n`)
  expect(await json('rotate-key --new-key-file new.key')).toEqual({ rotated: 4 })
  expect(await run('ls')).toEqual(oneLine(5, /master key is not the one/))
  expect(await json('ls', { SAMEWORLD_MASTER_KEY: 'n'.repeat(32) })).toHaveLength(5)
  await run('rotate-key --remove --master-key-file new.key')
  expect(await json('ls', {})).toHaveLength(5)
})

it('exports for CI under a key of its own, and imports into a new store where replay hits', async () => {
  const { run, cwd } = workspace()
  const env = { SAMEWORLD_EXPORT_KEY: 'e'.repeat(32) }
  await run('export acme.swx --tenant acme', { ...env, SAMEWORLD_MASTER_KEY: KEY })
  expect(await run('import acme.swx --dir ci', {})).toEqual(oneLine(5, /another key/))
  expect((await run('import acme.swx --dir ci', env)).out).toBe(
    'Imported acme: 3 entries, 1 artifact, 1 decision, 1 failed run.\n',
  )
  expect(await run('import acme.swx --dir ci', env)).toEqual(oneLine(4, /has tenant 'acme' already/))
  const { cache, refund } = shop({ store: disk(join(cwd, 'ci')), mode: 'replay' })
  expect(await refund(acme, filled.input).finally(cache.close)).toEqual(filled.decision.value)
})

describe('bad input gets one line that names the cause, and changes nothing', () => {
  it('a missing or foreign directory', async () => {
    const { run, cwd } = workspace()
    mkdirSync(join(cwd, 'photos'))
    writeFileSync(join(cwd, 'photos/cat.jpg'), '')
    expect(await run('stats --dir missing')).toEqual(oneLine(3, /no store at .*missing/))
    expect(await run('gc --dir photos')).toEqual(oneLine(4, /is not a sameworld store/))
    expect(readdirSync(cwd).sort()).toEqual(['.sameworld', 'photos'])
    expect(readdirSync(join(cwd, 'photos'))).toEqual(['cat.jpg'])
  })

  it('an unknown key or tenant, or wrong use', async () => {
    const { run, contents } = workspace()
    const before = await contents()
    const unknown = 'f'.repeat(64)
    const cases: [string, number, RegExp][] = [
      [`show ${unknown}`, 3, /no entry with key f+/],
      ['explain ffffffff', 3, /No entry's key starts with f+/],
      [`lineage ${unknown}`, 3, /no run with key/],
      [`invalidate --key ${unknown}`, 3, /No entry has the key/],
      ['invalidate --all --tenant acne', 3, /no tenant 'acne'/],
      ['invalidate --all --task search', 2, /exactly one of/],
      ['invalidate order:42', 2, /--entity NAME/],
      ['erase acme --tenant globex --yes', 2, /named once/],
      ['erase --tenant acme', 2, /Add --yes/],
      ['lineage --artifact 7d4749ea', 2, /a whole id/],
      ['show xyz', 2, /A key must be/],
      ['ls --limit many', 2, /limit must be/],
      ['ls --master-key secret', 2, /unknown option/],
      ['rotate-key', 2, /The new key must be/],
      ['export all.swx', 2, /--tenant must be given/],
    ]
    for (const [command, code, cause] of cases) expect(await run(command), command).toEqual(oneLine(code, cause))
    expect(await run('ls', {})).toEqual(oneLine(5, /SAMEWORLD_MASTER_KEY/))
    expect(await contents()).toEqual(before)
  })

  it('a truncated or altered export', async () => {
    const { run, cwd } = workspace()
    await run('export good --tenant acme')
    const good = readFileSync(join(cwd, 'good'))
    writeFileSync(join(cwd, 'short'), good.subarray(0, -1))
    writeFileSync(join(cwd, 'altered'), flipped(good, good.length - 200))
    expect(await run('import short --dir ci')).toEqual(oneLine(4, /cut short/))
    expect(await run('import altered --dir ci')).toEqual(oneLine(4, /altered/))
    expect(await run('import none --dir ci')).toEqual(oneLine(3, /none cannot be read: no such file/))
    expect(existsSync(join(cwd, 'ci'))).toBe(false)
    expect(await run('export good --tenant globex')).toEqual(oneLine(2, /good exists/))
    expect(await run('export good --tenant none --force')).toEqual(oneLine(3, /no tenant 'none'/))
    expect(readFileSync(join(cwd, 'good'))).toEqual(good)
    expect(readdirSync(cwd).sort()).toEqual(['.sameworld', 'altered', 'good', 'short'])
  })
})

it('ends quietly when its reader leaves', async () => {
  const child = spawn(process.execPath, [main, 'ls', '--json'], {
    cwd: workspace().cwd,
    env: { SAMEWORLD_MASTER_KEY: KEY },
  })
  child.stdout.destroy()
  const [errors, [code]] = await Promise.all([child.stderr.toArray(), once(child, 'exit')])
  expect([errors, code]).toEqual([[], 0])
})

import { spawnSync } from 'node:child_process'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { disk } from 'sameworld/disk'
import { describe, expect, onTestFinished, test } from 'vitest'
import { bytesIn, program, scratch } from './disk-support.ts'

const KILLS = Number(process.env.SAMEWORLD_KILLS ?? 6)
const KINDS = ['artifact', 'decision', 'entry', 'erasure', 'invalidation']
const MB = 2 ** 20

const newDir = scratch()
const start = program('crash-worker.ts', newDir())
const kindsOf = (lines) => [...new Set(lines.map(({ kind }) => kind))].sort()

async function expectKept(dir: string, lines: unknown[], wrapper?: string[]) {
  const file = join(newDir(), 'acknowledged.json')
  writeFileSync(file, JSON.stringify(lines))
  expect(await start(['checker', dir, file], wrapper).ended).toEqual({ status: 0, lines: [], errors: '' })
}

test(`nothing acknowledged is lost when writers are killed ${KILLS} times`, {
  timeout: 60_000 + KILLS * 5000,
}, async () => {
  const dir = newDir()
  const acknowledged = []
  for (let round = 0; round < KILLS / 2; round++) {
    // In every other round the store stays open here, so that LMDB must recover the dead writers' locks.
    const bystander = round % 2 ? disk(dir) : undefined
    const kill = async ({ child, started, printed, ended }) => {
      // Some die while they are still opening the store.
      if (round % 5 !== 4) await started
      if (round % 5 === 0) await Promise.all(KINDS.map(printed))
      await setTimeout(Math.random() * 250)
      child.kill('SIGKILL')
      const { status, lines, errors } = await ended
      expect({ status, errors, failures: lines.filter(({ failed }) => failed) }).toEqual({
        status: 'SIGKILL',
        errors: '',
        failures: [],
      })
      return lines
    }
    const lines = (await Promise.all([1, 2].map(() => kill(start(['writer', dir, round]))))).flat()
    await expectKept(dir, lines)
    await bystander?.authority.close()
    acknowledged.push(...lines)
  }
  if (process.env.SAMEWORLD_KILLS) console.log(`${acknowledged.length} acknowledged writes were checked`)
  expect(kindsOf(acknowledged)).toEqual(KINDS)
  await expectKept(dir, acknowledged)
})

test('a full disk gives coded errors, loses nothing acknowledged, and the store opens', async () => {
  const volume = newDir()
  const mounted =
    process.getuid?.() === 0 && spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=3m', 'tmpfs', volume]).status === 0
  if (mounted) onTestFinished(() => void spawnSync('umount', [volume]))
  // Without a volume of our own, no file may pass 512 KB.
  const limited = mounted ? [] : ['sh', '-c', 'ulimit -f 1024 && exec "$@"', 'sh']
  const dir = join(volume, 'store')

  const { status, lines } = await start(['writer', dir, 0], limited).ended
  expect(status).toBe(0)
  expect(new Set(lines.map(({ failed }) => failed))).toEqual(new Set([undefined, 'store_unavailable']))
  expect(kindsOf(lines.filter(({ acknowledged }) => acknowledged))).toEqual(KINDS)

  const filler = join(volume, 'filler')
  if (mounted) expect(() => writeFileSync(filler, Buffer.alloc(3 * MB))).toThrow(/ENOSPC/)
  await expectKept(dir, lines, limited)

  rmSync(filler, { force: true })
  if (mounted) spawnSync('mount', ['-o', 'remount,size=30m', volume])
  const { authority } = disk(dir)
  expect(await authority.create('after', 'secret')).toBe(true)
  await authority.close()
})

describe('after ten times the budget in long-lived entries', () => {
  const BUDGET = 4 * MB
  /** For compiled code and the like, which do not grow with what is written. */
  const FIXED = 4 * MB

  test('the heap of a cache on memory() is within it', async () => {
    const { lines, errors } = await start(['grower', 'memory', BUDGET]).ended
    expect(errors).toBe('')
    expect(lines[0]).toBeLessThan(BUDGET + FIXED)
  })

  test('the heap and the files of a cache on disk() are near it', async () => {
    const dir = newDir()
    const { lines, errors } = await start(['grower', dir, BUDGET]).ended
    expect(errors).toBe('')
    expect(lines[0]).toBeLessThan(BUDGET + FIXED)
    expect(bytesIn(dir)).toBeGreaterThan(BUDGET / 2)
    expect(bytesIn(dir)).toBeLessThan(1.25 * BUDGET + 2 * MB)
  })
})

import { fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, onTestFinished, test } from 'vitest'

/** Four processes on one directory, each about to make 100 identical calls. */
async function callers() {
  const dir = mkdtempSync(join(tmpdir(), 'sameworld-'))
  const script = fileURLToPath(new URL('./caller-process.ts', import.meta.url))
  const children = [1, 2, 3, 4].map(() => fork(script, [dir], { execArgv: ['--import', 'tsx'] }))
  onTestFinished(async () => {
    await Promise.all(children.filter((child) => child.kill('SIGKILL')).map((child) => once(child, 'exit')))
    rmSync(dir, { recursive: true })
  })
  const heard = (child, kind) =>
    new Promise<any>((resolve) => child.on('message', (m) => kind in m && resolve(m[kind])))
  const computing: unknown[] = []
  for (const child of children) heard(child, 'computing').then(() => computing.push(child))
  await Promise.all(children.map((child) => heard(child, 'ready')))
  const values = new Map(children.map((child) => [child, heard(child, 'values')]))
  const first = Promise.race(children.map((child) => heard(child, 'computing').then(() => child)))
  for (const child of children) child.send('call')
  await Promise.all(children.map((child) => heard(child, 'called')))
  return { children, computing, values, first: await first }
}

test('400 identical calls in 4 processes compute once', async () => {
  const { children, computing, values, first } = await callers()
  for (const child of children) child.send('finish')
  expect((await Promise.all(values.values())).flat()).toEqual(Array(400).fill(first.pid))
  expect(computing).toHaveLength(1)
})

test('when the computing process is killed, one other takes over', async () => {
  const { children, computing, values, first } = await callers()
  first.kill('SIGKILL')
  values.delete(first)
  for (const child of children) if (child !== first) child.send('finish')
  const answers = (await Promise.all(values.values())).flat()
  expect(computing).toHaveLength(2)
  expect(answers).toEqual(Array(300).fill((computing[1] as any).pid))
})

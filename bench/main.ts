// Runs every suite, or those named, each in a process of its own so that none warms or litters the next.
import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { cpus, totalmem } from 'node:os'
import { fileURLToPath } from 'node:url'

const folder = new URL('./suites/', import.meta.url)
const names = readdirSync(folder).map((file) => file.replace(/\.ts$/, ''))
const suites = [...new Set(['hits', ...names])]
const chosen = process.argv.length > 2 ? process.argv.slice(2) : suites
const unknown = chosen.filter((name) => !suites.includes(name))
if (unknown.length > 0) {
  console.error(`There is no suite ${unknown.join(' or ')}. The suites are: ${suites.join(', ')}.`)
  process.exit(2)
}

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB`)
for (const name of chosen) {
  const file = fileURLToPath(new URL(`${name}.ts`, folder))
  if (spawnSync(process.execPath, [...process.execArgv, file], { stdio: 'inherit' }).status === 0) continue
  console.error(`Suite ${name} failed.`)
  process.exitCode = 1
}

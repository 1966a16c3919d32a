// Fails when an import points up the layout, or when the root entry needs something that Workers lack.
import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative, sep } from 'node:path'
import { fileURLToPath } from 'node:url'

const TOP_DOWN =
  'cli gateway analyze llm telemetry testing index.ts cache.ts admin economics layers engine tenancy stores key value base'
const ON_WORKERS = ['node:crypto', 'node:buffer']

const src = fileURLToPath(new URL('../src', import.meta.url))
const rankOf = (file) => TOP_DOWN.split(' ').indexOf(file.split(sep)[0])
const resolve = (file, specifier) => relative(src, join(src, dirname(file), specifier))
const importsOf = (file) =>
  [...readFileSync(join(src, file), 'utf8').matchAll(/(?:\bfrom |\bimport ?\(?)'([^'\n]+)'/g)].map((match) => match[1])

const problems = []
for (const file of readdirSync(src, { recursive: true }).filter((name) => name.endsWith('.ts'))) {
  if (rankOf(file) < 0) problems.push(`${file} has no place in the layout`)
  for (const specifier of importsOf(file).filter((name) => name.startsWith('.'))) {
    if (rankOf(resolve(file, specifier)) < rankOf(file))
      problems.push(`${file} imports ${specifier}, which is above it`)
  }
}

const reachedFromRoot = new Set(['index.ts'])
for (const file of reachedFromRoot) {
  for (const specifier of importsOf(file)) {
    if (specifier.startsWith('.')) reachedFromRoot.add(resolve(file, specifier))
    else if (specifier === 'lmdb' || (specifier.startsWith('node:') && !ON_WORKERS.includes(specifier))) {
      problems.push(`${file} is part of the root entry and imports ${specifier}`)
    }
  }
}

for (const problem of problems) console.error(problem)
process.exitCode = problems.length > 0 ? 1 : 0

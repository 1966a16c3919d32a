import { existsSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

/**
 * Whether a suite can run. When it cannot, says which suite is skipped and how to get what it lacks.
 * CI lets nothing be skipped. Use as `describe.runIf(needs(...))`.
 */
export function needs(present: unknown, suite: string, howToGet: string): boolean {
  if (present) return true
  if (process.env.SAMEWORLD_NO_SKIPS) throw new Error(`${suite} cannot run: ${howToGet}`)
  process.stderr.write(`SKIPPED ${suite}: ${howToGet}\n`)
  return false
}

export const dataPath = (file: string) => fileURLToPath(new URL(`../../../shared/data/${file}`, import.meta.url))

export const needsData = (file: string, suite: string) =>
  needs(existsSync(dataPath(file)), suite, `put the public data set at ../shared/data/${file} (see docs/testing.md)`)

export const node24 = Number.parseInt(process.versions.node, 10) >= 24 ? process.execPath : process.env.SAMEWORLD_NODE24

export const needsNode24 = (suite: string) =>
  needs(node24, suite, 'run on Node 24, or set SAMEWORLD_NODE24 to its path')

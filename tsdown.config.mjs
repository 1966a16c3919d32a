import { existsSync } from 'node:fs'
import { defineConfig } from 'tsdown'
import { entryPoints } from './scripts/entry-points.mjs'

const library = entryPoints.map(({ name, source }) => [name.split('/')[1] ?? 'index', source])

export default defineConfig({
  entry: Object.fromEntries([...library, ['cli', 'src/cli/main.ts']].filter(([, source]) => existsSync(source))),
  platform: 'node',
  target: 'node20.19',
  fixedExtension: false,
  dts: true,
  logLevel: 'warn',
  deps: { neverBundle: [/^cloudflare:/] },
})

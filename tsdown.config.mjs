import { defineConfig } from 'tsdown'
import { entryPoints } from './scripts/entry-points.mjs'

const library = entryPoints.map(({ name, source }) => [name.split('/')[1] ?? 'index', source])

export default defineConfig({
  entry: Object.fromEntries([...library, ['cli', 'src/cli/main.ts']]),
  platform: 'node',
  target: 'node20.19',
  fixedExtension: false,
  dts: true,
  deps: { neverBundle: [/^cloudflare:/] },
})

import { defineConfig } from 'vitest/config'
import { entryPoints } from './scripts/entry-points.mjs'

export default defineConfig({
  resolve: {
    alias: entryPoints.map(({ name, source }) => ({ find: new RegExp(`^${name}$`), replacement: source })),
  },
  test: { include: ['test/**/*.test.ts'], testTimeout: 60_000, hookTimeout: 120_000, maxWorkers: 2 },
})

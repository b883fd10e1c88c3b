import { defineConfig } from 'vitest/config'
import { sourceConstants } from './scripts/source-digest.mjs'

// The time limits only stop a hung test; speed is measured by the benchmark.
export default defineConfig({
  define: sourceConstants(),
  test: {
    include: ['__tests__/**/*.test.ts'],
    setupFiles: ['__tests__/support/setup.ts'],
    testTimeout: 600_000,
    hookTimeout: 300_000,
    maxWorkers: 2,
  },
})

import { defineConfig } from 'vitest/config'

// The time limits only stop a hung test; speed is measured by the benchmark.
export default defineConfig({
  test: {
    include: ['__tests__/**/*.test.ts'],
    setupFiles: ['__tests__/support/setup.ts'],
    testTimeout: 600_000,
    hookTimeout: 300_000,
    maxWorkers: 2,
  },
})

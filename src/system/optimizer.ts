import { setFlagsFromString } from 'node:v8'
import { takesShortcuts } from './shortcuts.ts'

const SHORT_RUN_MILLISECONDS = 1000

/**
 * Most runs end before V8's optimizing compiler repays its work, which can take half of their CPU
 * time.
 */
export function delayOptimizer(): void {
  if (!takesShortcuts()) return
  setFlagsFromString('--no-opt --no-turbo-inlining')
  setTimeout(() => setFlagsFromString('--opt'), SHORT_RUN_MILLISECONDS).unref()
}

import { setFlagsFromString } from 'node:v8'
import { takesShortcuts } from './shortcuts.ts'

const SHORT_RUN_MILLISECONDS = 500
// By default V8 lets the heap grow to several times what is alive before it collects the garbage.
const LONG_RUN_FLAGS = '--opt --heap-growing-percent=25'

/**
 * Most runs end before V8's optimizing compiler repays its work, which can take half of their CPU
 * time.
 */
export function delayOptimizer(): void {
  if (!takesShortcuts()) return
  setFlagsFromString('--no-opt --no-turbo-inlining')
  setTimeout(() => setFlagsFromString(LONG_RUN_FLAGS), SHORT_RUN_MILLISECONDS).unref()
}

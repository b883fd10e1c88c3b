// Installs the dependencies and the test tools, builds, and runs the tests. Arguments go to vitest.
import { statSync } from 'node:fs'
import { join } from 'node:path'
import {
  bundleScript,
  installFromConda,
  isInstalled,
  PACKAGES,
  ROOT,
  runIsolated,
  runOrExit,
  TOOLS,
} from './tools.mjs'

const modified = (path) => statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs ?? 0
if (modified('node_modules/.package-lock.json') < modified('package-lock.json'))
  runOrExit('npm', ['ci', '--include=dev'])

const missing = installFromConda(Object.keys(PACKAGES))
if (missing.length > 0) {
  runOrExit(process.execPath, [
    await bundleScript('scripts/download-tools.ts'),
    join(TOOLS, 'bin'),
    ...missing,
  ])
  const unavailable = missing.filter((program) => !isInstalled(program))
  if (unavailable.length > 0)
    console.error(
      `Not available: ${unavailable.join(', ')}. The suites that need them are named below.`,
    )
}

runOrExit(process.execPath, ['scripts/build.mjs'])

runIsolated([process.execPath, 'node_modules/vitest/vitest.mjs', 'run', ...process.argv.slice(2)])

// Installs the dependencies and the test tools, builds, and runs the tests. Arguments go to vitest.
import { spawnSync } from 'node:child_process'
import { statSync } from 'node:fs'
import { join } from 'node:path'
import { installFromConda, isInstalled, PACKAGES, ROOT, runOrExit, TOOLS } from './tools.mjs'

const modified = (path) => statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs ?? 0
if (modified('node_modules/.package-lock.json') < modified('package-lock.json'))
  runOrExit('npm', ['ci', '--include=dev'])

const missing = installFromConda(Object.keys(PACKAGES))
if (missing.length > 0) {
  const { build } = await import('esbuild')
  const outfile = join(TOOLS, 'download-tools.mjs')
  const banner = { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" }
  await build({
    entryPoints: [join(ROOT, 'scripts/download-tools.ts')],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    banner,
  })
  runOrExit(process.execPath, [outfile, join(TOOLS, 'bin'), ...missing])
  const unavailable = missing.filter((program) => !isInstalled(program))
  if (unavailable.length > 0)
    console.error(`Not available: ${unavailable.join(', ')}. The suites that need them are named below.`)
}

runOrExit(process.execPath, ['scripts/build.mjs'])

// Where the machine allows it, the tests get a network of their own, with nothing in it but loopback.
const vitest = [process.execPath, 'node_modules/vitest/vitest.mjs', 'run', ...process.argv.slice(2)]
const canIsolate = spawnSync('unshare', ['--net', 'ip', 'link', 'set', 'lo', 'up']).status === 0
const [program, ...args] = canIsolate
  ? ['unshare', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...vitest]
  : vitest
runOrExit(program, args)

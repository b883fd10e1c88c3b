// Fails unless the committed dist/ is what a fresh build gives, with no file more or less.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ROOT, runOrExit } from './tools.mjs'

const fresh = mkdtempSync(join(tmpdir(), 'flux-plan-dist-'))
runOrExit(process.execPath, ['scripts/build.mjs', fresh])
const [built, committed] = [fresh, join(ROOT, 'dist')].map(
  (folder) => new Map(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))])),
)
rmSync(fresh, { recursive: true })

const stale = [...new Set([...built.keys(), ...committed.keys()])].filter(
  (name) => !built.get(name)?.equals(committed.get(name) ?? Buffer.alloc(0)),
)
if (stale.length > 0) {
  console.error(
    `dist/ differs from a fresh build in ${stale.join(', ')}. Run "npm run bundle" and commit the result.`,
  )
  process.exit(1)
}
console.log('dist/ equals a fresh build.')

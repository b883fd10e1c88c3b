import { createHash } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

const root = join(import.meta.dirname, '..')

/** The constants that the bundler and the test runner put into the source. */
export function sourceConstants() {
  const sources = readdirSync(join(root, 'src'), { recursive: true })
    .filter((path) => /\.(ts|json)$/.test(path))
    .map((path) => join('src', path))
  const hash = createHash('sha256')
  for (const path of ['package-lock.json', ...sources.sort()])
    hash.update(readFileSync(join(root, path)))
  return { SOURCE_DIGEST: JSON.stringify(hash.digest('hex')) }
}

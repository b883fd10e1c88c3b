// Imports point down this list, type imports too. Biome looks for cycles.
import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative, sep } from 'node:path'

const FOLDERS =
  `app github report verify checks accounts compare validate targets definitions locate fleet roots appliers
  kustomize sources git cluster secrets files plan manifest programs net system lib`.split(/\s+/)
// What publishes a plan must not be able to reach an unmasked object.
const SEE_ONLY_THE_PLAN = ['github', 'report']

const source = join(import.meta.dirname, '../src')
const folderOf = (path) => relative(source, path).split(sep)[0]

function isAllowed(from, to) {
  const [own, other] = [FOLDERS.indexOf(from), FOLDERS.indexOf(to)]
  if (own < 0 || other < own) return false
  return (
    !SEE_ONLY_THE_PLAN.includes(from) ||
    SEE_ONLY_THE_PLAN.includes(to) ||
    other >= FOLDERS.indexOf('plan')
  )
}

const faults = readdirSync(source, { recursive: true })
  .filter((name) => name.endsWith('.ts'))
  .flatMap((name) => {
    const file = join(source, name)
    return [...readFileSync(file, 'utf8').matchAll(/(?:from |import\(|import )'(\.[^']*\.ts)'/g)]
      .filter(([, path]) => !isAllowed(folderOf(file), folderOf(join(dirname(file), path))))
      .map(
        ([, path]) => `src/${name} may not import ${path}. See the table in docs/architecture.md.`,
      )
  })
for (const fault of faults) console.error(fault)
process.exitCode = faults.length > 0 ? 1 : 0

// Holds src/ to the rules of docs/architecture.md: imports point down the list of folders, a kind
// of applier is reached only through its interface, and each type has a name of its own.
import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative, sep } from 'node:path'

const FOLDERS =
  `app github report verify checks accounts compare validate targets definitions locate fleet roots appliers
  kustomize sources git cluster secrets files plan manifest programs net system lib`.split(/\s+/)
// What publishes a plan must not be able to reach an unmasked object.
const SEE_ONLY_THE_PLAN = ['github', 'report']
const KNOW_THE_KINDS = ['app', 'roots', 'appliers']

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

/** The folder of the kind of applier that holds a path, if any does. */
function kindOf(path) {
  const [folder, kind, ...rest] = relative(source, path).split(sep)
  return folder === 'appliers' && rest.length > 0 ? kind : undefined
}

function mayImport(file, imported) {
  const from = folderOf(file)
  return isAllowed(from, folderOf(imported)) && (!kindOf(imported) || KNOW_THE_KINDS.includes(from))
}

const faults = []
const typeHomes = new Map()
for (const name of readdirSync(source, { recursive: true }).filter((each) =>
  each.endsWith('.ts'),
)) {
  const file = join(source, name)
  const text = readFileSync(file, 'utf8')
  for (const [, path] of text.matchAll(/(?:from |import\(|import )'(\.[^']*\.ts)'/g))
    if (!mayImport(file, join(dirname(file), path)))
      faults.push(`src/${name} may not import ${path}. See the table in docs/architecture.md.`)
  for (const [, type] of text.matchAll(/^(?:export )?(?:interface|type|class) (\w+)/gm)) {
    if (typeHomes.has(type))
      faults.push(`src/${name} and src/${typeHomes.get(type)} both declare ${type}. Rename one.`)
    typeHomes.set(type, name)
  }
}
for (const fault of faults) console.error(fault)
process.exitCode = faults.length > 0 ? 1 : 0

// Runs actionlint on this repository's workflows and on those that the docs offer.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { installFromConda, ROOT, runOrExit } from './tools.mjs'

if (installFromConda(['actionlint']).length > 0) {
  console.error('actionlint is missing. Install it, or install micromamba.')
  process.exit(1)
}
const workflows = ['.github/workflows', 'docs/workflows'].flatMap((folder) =>
  readdirSync(join(ROOT, folder)).map((name) => join(folder, name)),
)
runOrExit('actionlint', workflows)
console.log(`${workflows.length} workflows pass actionlint.`)

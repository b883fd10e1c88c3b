// Prints the share of lines that the tests run in each folder of src/, and the slowest test files.
// Only code that a test loads into its own process counts. Arguments go to vitest.
import { readFileSync } from 'node:fs'
import { join, relative, sep } from 'node:path'
import { ROOT, runOrExit, TOOLS } from './tools.mjs'

const SLOWEST_SHOWN = 10
const reports = join(TOOLS, 'coverage')
const testResults = join(TOOLS, 'test-results.json')
const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'))

runOrExit(process.execPath, [
  'scripts/test.mjs',
  ...['--coverage.enabled', '--coverage.include=src/**/*.ts'],
  ...['--coverage.reporter=json-summary', '--coverage.reporter=html'],
  `--coverage.reportsDirectory=${reports}`,
  ...['--reporter=dot', '--reporter=json', `--outputFile.json=${testResults}`],
  ...process.argv.slice(2),
])

const { total, ...files } = readJson(join(reports, 'coverage-summary.json'))
const folders = new Map()
for (const [path, { lines }] of Object.entries(files)) {
  const [folder] = relative(join(ROOT, 'src'), path).split(sep)
  const sum = folders.get(folder) ?? { covered: 0, total: 0 }
  folders.set(folder, { covered: sum.covered + lines.covered, total: sum.total + lines.total })
}
console.log('\nLines covered')
for (const [name, lines] of [...folders, ['all', total.lines]])
  console.log(
    `  ${name.padEnd(12)} ${((100 * lines.covered) / lines.total).toFixed(1).padStart(5)}% of ${lines.total}`,
  )

const durations = readJson(testResults).testResults.map(({ name, startTime, endTime }) => ({
  file: relative(ROOT, name),
  seconds: (endTime - startTime) / 1000,
}))
console.log('\nSlowest test files')
for (const { file, seconds } of durations
  .sort((a, b) => b.seconds - a.seconds)
  .slice(0, SLOWEST_SHOWN))
  console.log(`  ${seconds.toFixed(0).padStart(4)} s  ${file}`)
console.log(`\nEach line is marked in ${relative(ROOT, join(reports, 'index.html'))}`)

import { availableParallelism, cpus } from 'node:os'
import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { cleanUp } from '../__tests__/support/programs.ts'
import { GENERATED_BENCHMARKS } from './generated-rows.ts'
import { LIMIT_BENCHMARKS } from './limit-rows.ts'
import { realBenchmarks } from './real-rows.ts'
import { formatRow, HEADER } from './table.ts'

const { values } = parseArgs({
  options: {
    real: { type: 'string' },
    only: { type: 'string', multiple: true },
    runs: { type: 'string', default: '3' },
  },
})
const real = values.real && resolve(process.env.INIT_CWD ?? '.', values.real)

try {
  const benchmarks = {
    ...GENERATED_BENCHMARKS,
    ...LIMIT_BENCHMARKS,
    ...(real ? realBenchmarks(real) : {}),
  }
  const chosen = values.only ?? Object.keys(benchmarks)
  const unknown = chosen.find((name) => !(name in benchmarks))
  if (unknown) {
    const names = Object.keys(benchmarks).join(', ')
    throw new Error(`There is no benchmark ${unknown}. Choose among ${names}, or add --real DIR.`)
  }
  console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}.`)
  console.log(`A pair of times is seconds by the clock and of CPU time.\n\n${HEADER}`)
  for (const name of chosen)
    for (const row of await benchmarks[name](Number(values.runs)))
      console.log(formatRow({ ...row, work: `${row.work} (\`${name}\`)` }))
} catch (error) {
  console.error(error.message)
  process.exitCode = 1
}
await cleanUp()
process.exit()

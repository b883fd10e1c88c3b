import { expect, it } from 'vitest'
import { run } from '../../src/tools/process.ts'
import { runInPool } from '../../src/tools/shell-pool.ts'
import { newDirectory } from '../support/programs.ts'

it.each([
  ['no output', ''],
  ['odd arguments', 'console.log(process.argv.slice(1), process.env.VALUE, process.cwd())'],
  ['bytes without a final newline', 'process.stdout.write(Buffer.alloc(300_000, 0xff))'],
  ['a failure', 'process.stderr.write("naïve"); process.exitCode = 3'],
])('gives the result of a direct run for %s', async (_, script) => {
  const odd = `it's "$HOME" \\ *\n`
  const command = { program: process.execPath, args: ['-e', script, odd, ''], cwd: newDirectory(), env: { VALUE: odd } }
  expect(await runInPool(command)).toEqual(await run(command.program, command.args, command))
})

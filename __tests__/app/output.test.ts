import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { PLAN_OPTIONS } from '../../src/app/options.ts'
import { execute, newDirectory, output, ROOT, writeTree } from '../support/programs.ts'
import { CLI } from '../support/repository.ts'

const SAVED = join(ROOT, '__tests__/fixtures/plan-v1.json')

/** Runs a shell line in which `plan` is the command. */
function shell(line) {
  const env = { NODE: process.execPath, CLI, SAVED }
  return execute('bash', ['-c', `plan() { "$NODE" "$CLI" "$@"; }; ${line}`], {
    cwd: newDirectory(),
    env,
  })
}

describe("the command's output", () => {
  it.skipIf(!existsSync('/dev/full')).each(['render "$SAVED"', '--help'])(
    'of %s is an error on a full disk',
    async (args) => {
      expect(await shell(`plan ${args} > /dev/full`)).toMatchObject({
        status: 2,
        stderr: expect.stringMatching(
          /^flux-plan: The output could not be written whole: the disk is full.*\n$/,
        ),
      })
      expect((await shell(`plan ${args} > /dev/full 2>&1`)).status).toBe(2)
    },
  )

  it('is an error where a file takes only its beginning', async () => {
    expect(
      await shell('ulimit -f 1; plan render "$SAVED" --format json > plan.json'),
    ).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('could not be written whole'),
    })
  })

  it('goes whole into a file, and keeps its exit status when the reader of a pipe leaves', async () => {
    const saved = await shell(
      'plan render "$SAVED" --format json > plan.json; echo $?; plan render plan.json >/dev/null',
    )
    expect(saved).toEqual({ status: 1, stdout: '1\n', stderr: '' })
    expect(await shell('set -o pipefail; plan render "$SAVED" | true')).toEqual({
      status: 1,
      stdout: '',
      stderr: '',
    })
  })

  it('is a page with --format html, for plans alone', async () => {
    expect((await shell('plan render "$SAVED" --format html')).stdout).toMatch(/^<!doctype html>/i)
    expect(await shell('plan list --format html')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('--format html is for plans'),
    })
  })

  it('of merged plans gives each file the fate that says most', async () => {
    const saved = JSON.parse(readFileSync(SAVED, 'utf8'))
    const withFates = (...fates) =>
      JSON.stringify({
        ...saved,
        files: fates.map((fate, index) => ({ path: `${index}.yaml`, fate })),
      })
    const plans = writeTree(newDirectory(), {
      'a.json': withFates('unread', 'unknown'),
      'b.json': withFates('planned', 'no-effect', 'unread'),
    })
    const { files } = JSON.parse((await shell(`plan render ${plans} --format json`)).stdout)
    expect(files.map(({ fate }) => fate)).toEqual(['planned', 'unknown', 'unread'])
  })

  it('of --help gives the default of every flag', async () => {
    const help = (await output(process.execPath, [CLI, 'diff', '--help'])).replace(/\n {5,}/g, ' ')
    const defaults = Object.fromEntries(
      [...help.matchAll(/^ {2}--(\S+) .*default: (.+)\)$/gm)].map((match) => match.slice(1)),
    )
    expect(Object.keys(defaults)).toEqual([
      'staged',
      'only',
      'fail-on',
      ...Object.keys(PLAN_OPTIONS),
    ])
    expect(defaults).toMatchObject({
      config: '.flux-plan.yaml',
      format: 'text',
      helm: 'on',
      all: 'off',
      var: 'none',
    })
  })
})

import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { parse } from 'yaml'
import { TOKEN } from './fake-github.ts'
import { launch, newDirectory, output, ROOT, writeTree } from './programs.ts'

export const ACTION = parse(readFileSync(join(ROOT, 'action.yml'), 'utf8'))

/** Makes the test merge, as GitHub does, and returns the payload of its pull_request event. */
export async function pullRequestEvent(repository, ref = 'main') {
  const [base, head] = [
    await repository.git('rev-parse', ref),
    await repository.git('rev-parse', 'change'),
  ]
  await repository.git('checkout', '--quiet', '-B', 'merge', ref)
  await repository.git('merge', '--quiet', '--no-ff', '--message', 'merge', 'change')
  await repository.git('checkout', '--quiet', 'change')
  return {
    number: 7,
    repository: { default_branch: 'main' },
    pull_request: {
      number: 7,
      state: 'open',
      head: { sha: head, ref: 'change' },
      base: { sha: base, ref },
    },
  }
}

/** What actions/checkout leaves by default: one commit and no history. */
export async function shallowCheckout(repository, branch) {
  const directory = newDirectory()
  await output('git', [
    'clone',
    '--quiet',
    '--depth=1',
    '--branch',
    branch,
    `file://${repository.directory}`,
    directory,
  ])
  return directory
}

const fileCommands = (path) =>
  Object.fromEntries(
    [...readFileSync(path, 'utf8').matchAll(/^(.+)<<(.+)\n([\s\S]*?)\n\2$/gm)].map(
      ([, name, , value]) => [name, value],
    ),
  )

let runId = 100

/** Starts the bundled action as a runner would. A test of validation sets `validate`. */
export async function startAction(
  github,
  { name = 'pull_request', payload, branch = 'merge', inputs = {}, env = {}, workspace } = {},
) {
  const event = payload ?? (await pullRequestEvent(github.repository))
  const cwd = workspace ?? (await shallowCheckout(github.repository, branch))
  const temp = writeTree(newDirectory(), {
    event: JSON.stringify(event),
    output: '',
    summary: '',
    state: '',
  })
  const defaults = Object.entries(ACTION.inputs).map(([input, { default: value = '' }]) => [
    input,
    value,
  ])
  const given = Object.entries({
    ...Object.fromEntries(defaults),
    'github-token': TOKEN,
    validate: 'off',
    ...inputs,
  })
  const variables = {
    ...Object.fromEntries(given.map(([input, value]) => [`INPUT_${input.toUpperCase()}`, value])),
    GITHUB_EVENT_NAME: name,
    GITHUB_EVENT_PATH: join(temp, 'event'),
    GITHUB_OUTPUT: join(temp, 'output'),
    GITHUB_STATE: join(temp, 'state'),
    GITHUB_STEP_SUMMARY: join(temp, 'summary'),
    GITHUB_REPOSITORY: 'acme/fleet',
    GITHUB_API_URL: github.url,
    GITHUB_WORKFLOW: 'Flux',
    GITHUB_JOB: 'plan',
    GITHUB_RUN_ID: String(++runId),
    RUNNER_TEMP: temp,
    ...env,
  }
  const { child, done } = launch(process.execPath, [join(ROOT, ACTION.runs.main)], {
    cwd,
    env: variables,
  })
  const result = done.then((run) => ({
    ...run,
    workspace: cwd,
    outputs: fileCommands(join(temp, 'output')),
    summary: readFileSync(join(temp, 'summary'), 'utf8'),
  }))
  const post = () =>
    output(process.execPath, [join(ROOT, ACTION.runs.post)], {
      cwd,
      env: {
        ...variables,
        ...Object.fromEntries(
          Object.entries(fileCommands(join(temp, 'state'))).map(([name, value]) => [
            `STATE_${name}`,
            value,
          ]),
        ),
      },
    })
  return { child, result, post }
}

export async function runAction(github, options) {
  const result = await (await startAction(github, options)).result
  expect(github.violations).toEqual([])
  return result
}

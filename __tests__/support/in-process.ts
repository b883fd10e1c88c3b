// Plans in the test's own process, as `flux-plan diff` would.
import { parseArgs } from 'node:util'
import { vi } from 'vitest'
import { configure } from '../../src/app/configure.ts'
import { PLAN_OPTIONS } from '../../src/app/options.ts'
import { planFor } from '../../src/app/plan-command.ts'
import { openRepository } from '../../src/git/checkout.ts'
import { loadRevisions } from '../../src/git/revisions.ts'
import { BASE_ENV, newDirectory } from './programs.ts'

const FLAGS = Object.fromEntries(
  Object.entries(PLAN_OPTIONS).flatMap(([name, { value, repeats = false }]) =>
    value
      ? [[name, { type: 'string', multiple: repeats }]]
      : [name, `no-${name}`].map((flag) => [flag, { type: 'boolean' }]),
  ),
)

function flagsIn(args) {
  const typed = Object.entries(parseArgs({ args, options: FLAGS }).values)
  const given = typed.map(([name, value]) =>
    name.startsWith('no-') ? [name.slice('no-'.length), false] : [name, value],
  )
  return { given: Object.fromEntries(given), spell: (name) => `--${name}` }
}

/** Changes the working directory, so two of these must not run at the same time. */
export async function planInProcess(directory, args, env = {}) {
  const previous = process.cwd()
  for (const [name, value] of Object.entries({
    ...BASE_ENV,
    FLUX_PLAN_CACHE: newDirectory(),
    ...env,
  }))
    vi.stubEnv(name, value)
  process.chdir(directory)
  try {
    const flags = flagsIn(args)
    const { base, head, offline = false } = flags.given
    const revisions = await loadRevisions(await openRepository('.', { offline }), { base, head })
    const comparison = { revisions, baseTip: revisions.commits.base }
    const { options, judge } = await configure(flags, comparison)
    return judge(await planFor(revisions, options, [], () => {}))
  } finally {
    process.chdir(previous)
    vi.unstubAllEnvs()
  }
}

#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { loadRevisions, openRepository, type Revisions } from '../git/revisions.ts'
import type { Inspection } from '../plan/inspection.ts'
import type { Plan } from '../plan/plan.ts'
import { exitStatus } from '../plan/verdict.ts'
import { inline } from '../report/escape.ts'
import { renderPlan } from '../report/formats.ts'
import { Vault } from '../secrets/vault.ts'
import { describeFatal, UserError } from '../system/errors.ts'
import { type OptionSpec, type Options, PLAN_OPTIONS, parsePlanOptions } from './options.ts'
import { planChange } from './pipeline.ts'
import { createProgress, wantsColour } from './progress.ts'

type Name = keyof typeof PLAN_OPTIONS

const NAMES = Object.keys(PLAN_OPTIONS) as Name[]
const progress = createProgress(inline)

function toOption(name: Name): Option {
  const { value, repeats, description }: OptionSpec = PLAN_OPTIONS[name]
  if (name === 'helm') return new Option('--no-helm', 'Do not render HelmReleases')
  const option = new Option(
    value ? `--${name} <${value}>` : `--${name}`,
    repeats ? `${description} (repeatable)` : description,
  )
  return repeats ? option.argParser((item, earlier: string[] = []) => [...earlier, item]) : option
}

function optionsOf(command: Command): Options {
  const given = Object.fromEntries(NAMES.map((name) => [name, command.getOptionValue(toOption(name).attributeName())]))
  const options = parsePlanOptions(given, (name) => `--${name}`)
  if (options.context.length > 0 && options.target === 'git')
    throw new UserError('--context needs a live cluster. Add --target cluster.')
  return options
}

async function revisionsOf({ repo, base, head }: Options, headOnly = false): Promise<Revisions> {
  return loadRevisions(await openRepository(repo), { base, head, headOnly })
}

function finish(status: number, output: string, messages = ''): void {
  progress.clear()
  // Exiting at once would cut off what a pipe has not yet taken.
  process.stderr.write(messages, () => process.stdout.write(output, () => process.exit(status)))
}

async function finishPlan(plan: Plan, { format }: Options): Promise<void> {
  finish(exitStatus(plan), await renderPlan(plan, format, wantsColour()))
}

async function finishInspection(inspection: Inspection<unknown>, output: string): Promise<void> {
  const { renderProblems } = await import('../report/text.ts')
  finish(inspection.errors.length > 0 ? 2 : 0, output, renderProblems(inspection, false))
}

function createProgram(): Command {
  const program = new Command('flux-plan').description(manifest.description).version(manifest.version).exitOverride()
  const command = (usage: string, description: string, names: Name[]): Command =>
    names.reduce((result, name) => result.addOption(toOption(name)), program.command(usage).description(description))

  command(
    'diff',
    'Plan the change between two revisions. Exits 0 with no changes, 1 with changes, 2 on an error',
    NAMES,
  ).action(async (_, self: Command) => {
    const options = optionsOf(self)
    await finishPlan(await planChange(await revisionsOf(options), options, progress.show), options)
  })
  command(
    'build [NAMESPACE/NAME...]',
    'Print what these Kustomizations, or all, build at the head, with secrets masked',
    NAMES,
  ).action(async (names: string[], _, self: Command) => {
    const options = optionsOf(self)
    const [{ buildManifests }, { renderManifests }] = await Promise.all([
      import('./inspect.ts'),
      import('../report/inspection.ts'),
    ])
    const built = await buildManifests(
      { revisions: await revisionsOf(options, true), options, vault: new Vault(), progress: progress.show },
      names,
    )
    await finishInspection(built, renderManifests(built, options.format))
  })
  command('list', 'Show clusters, Kustomizations and sources, and why each is affected', NAMES).action(
    async (_, self: Command) => {
      const options = optionsOf(self)
      const [{ listFleet }, { renderListing }] = await Promise.all([
        import('./inspect.ts'),
        import('../report/inspection.ts'),
      ])
      const listing = await listFleet({
        revisions: await revisionsOf(options),
        options,
        vault: new Vault(),
        progress: progress.show,
      })
      await finishInspection(listing, renderListing(listing, options.format))
    },
  )
  command('render <PLAN...>', 'Merge saved JSON plans and print them in another format', ['format']).action(
    async (paths: string[], _, self: Command) => {
      const options = optionsOf(self)
      await finishPlan((await import('./saved-plans.ts')).mergeSavedPlans(paths), options)
    },
  )
  return program
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) finish(error.exitCode === 0 ? 0 : 2, '')
  else finish(2, '', `flux-plan: ${inline(describeFatal(error))}\n`)
}

// A reader such as `head` may close the pipe early; the exit status still has to tell the result.
process.stdout.on('error', () => {})
// Node's own status for a crash is 1, which here would mean "changes".
process.on('uncaughtException', fail)
// Should the program ever run out of work before it finishes, that must not read as "no changes".
process.exitCode = 2
createProgram().parseAsync().catch(fail)

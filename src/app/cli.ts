#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { openRepository } from '../git/checkout.ts'
import { loadRevisions } from '../git/revisions.ts'
import type { Inspection } from '../plan/inspection.ts'
import type { Plan } from '../plan/plan.ts'
import { exitStatus } from '../plan/verdict.ts'
import { inline } from '../report/escape.ts'
import { renderPlan } from '../report/formats.ts'
import { Vault } from '../secrets/vault.ts'
import { describeFatal, UserError } from '../system/errors.ts'
import type { ComparedRevisions } from './config/locate.ts'
import { configure } from './configure.ts'
import {
  type Flags,
  type OptionSpec,
  type Options,
  PLAN_OPTIONS,
  parsePlanOptions,
} from './options.ts'
import { print } from './output.ts'
import { planChange } from './pipeline.ts'
import { createProgress, wantsColour } from './progress.ts'

type Name = keyof typeof PLAN_OPTIONS

const NAMES = Object.keys(PLAN_OPTIONS) as Name[]
const progress = createProgress(inline)

function helpFor({ description, schema, repeats, otherwise }: OptionSpec): string {
  const initial = schema.safeParse(undefined).data
  const notes = [
    repeats && 'repeatable',
    `default: ${otherwise ?? (typeof initial === 'string' ? initial : 'none')}`,
  ]
  return `${description} (${notes.filter(Boolean).join('; ')})`
}

/** A switch has both forms, so that either can override the configuration. */
function toOptions(name: Name): Option[] {
  const spec: OptionSpec = PLAN_OPTIONS[name]
  if (spec.value === undefined) {
    const isOn = spec.schema.parse(undefined) === true
    return [
      new Option(`--${name}`, `${spec.description} (default: ${isOn ? 'on' : 'off'})`),
      new Option(`--no-${name}`, `Turn --${name} off`).hideHelp(!isOn),
    ]
  }
  const option = new Option(`--${name} <${spec.value}>`, helpFor(spec))
  return [
    spec.repeats ? option.argParser((item, earlier: string[] = []) => [...earlier, item]) : option,
  ]
}

function flagsOf(command: Command): Flags {
  const typed = command.options.map((option) => [
    option.name(),
    command.getOptionValue(option.attributeName()),
  ])
  return { given: Object.fromEntries(typed), spell: (name) => `--${name}` }
}

async function comparisonOf(
  { repo, base, head, offline }: Options,
  headOnly: boolean,
): Promise<ComparedRevisions> {
  const git = await openRepository(repo, { offline })
  const findTip = async (): Promise<string | undefined> => {
    const name = base ?? (await git.defaultBranch())
    return name && git.commitOf(name)
  }
  const [revisions, tip] = await Promise.all([
    loadRevisions(git, { base, head, headOnly }),
    headOnly ? undefined : findTip(),
  ])
  return { revisions, baseTip: tip ?? revisions.commits.base }
}

async function prepare(command: Command, headOnly = false) {
  const flags = flagsOf(command)
  const comparison = await comparisonOf(parsePlanOptions(flags), headOnly)
  const configuration = await configure(flags, comparison)
  const { context, target } = configuration.options
  if (context.length > 0 && target === 'git')
    throw new UserError('--context needs a live cluster. Add --target cluster.')
  return { ...configuration, revisions: comparison.revisions }
}

/** `build` and `list` have no plan to put a fault of the configuration in. */
async function prepareInspection(command: Command, headOnly = false) {
  if (command.getOptionValue('format') === 'html')
    throw new UserError('--format html is for plans. Use text, markdown or json here.')
  const { revisions, options, findings } = await prepare(command, headOnly)
  const error = findings.find(({ level }) => level === 'errors')
  if (error) throw new UserError(`${error.message} See line ${error.source?.line ?? 1}.`)
  return { revisions, options, vault: new Vault(), progress: progress.show }
}

async function finish(status: number, output: string, messages = ''): Promise<void> {
  progress.clear()
  // Exiting at once would cut off what a pipe has not yet taken.
  await new Promise((resolve) => process.stderr.write(messages, resolve))
  await print(output)
  process.exit(status)
}

async function finishPlan(plan: Plan, { format }: Options): Promise<void> {
  await finish(exitStatus(plan), await renderPlan(plan, format, wantsColour()))
}

async function finishInspection(inspection: Inspection<unknown>, output: string): Promise<void> {
  const { renderProblems } = await import('../report/text.ts')
  await finish(inspection.errors.length > 0 ? 2 : 0, output, renderProblems(inspection, false))
}

/** The text of --help or --version, which is printed like any other result. */
let information = ''

function createProgram(): Command {
  const program = new Command('flux-plan')
    .description(manifest.description)
    .version(manifest.version)
    .exitOverride()
  program.configureOutput({
    writeOut: (text) => {
      information += text
    },
  })
  const command = (usage: string, description: string, names: Name[]): Command =>
    names
      .flatMap(toOptions)
      .reduce(
        (result, option) => result.addOption(option),
        program.command(usage).description(description),
      )

  command(
    'diff',
    'Plan the change between two revisions. Exits 0 with no changes, 1 with changes, 2 on an error',
    NAMES,
  ).action(async (_, self: Command) => {
    const { revisions, options, judge } = await prepare(self)
    await finishPlan(judge(await planChange(revisions, options, progress.show)), options)
  })
  command(
    'build [NAMESPACE/NAME...]',
    'Print what these Kustomizations, or all, build at the head, with secrets masked',
    NAMES,
  ).action(async (names: string[], _, self: Command) => {
    const [run, { buildManifests }, { renderManifests }] = await Promise.all([
      prepareInspection(self, true),
      import('./inspect.ts'),
      import('../report/inspection.ts'),
    ])
    const built = await buildManifests(run, names)
    await finishInspection(built, renderManifests(built, run.options.format))
  })
  command(
    'list',
    'Show clusters, Kustomizations and sources, and why each is affected',
    NAMES,
  ).action(async (_, self: Command) => {
    const [run, { listFleet }, { renderListing }] = await Promise.all([
      prepareInspection(self),
      import('./inspect.ts'),
      import('../report/inspection.ts'),
    ])
    const listing = await listFleet(run)
    await finishInspection(listing, renderListing(listing, run.options.format))
  })
  command('render <PLAN...>', 'Merge saved JSON plans and print them in another format', [
    'format',
  ]).action(async (paths: string[], _, self: Command) => {
    const options = parsePlanOptions(flagsOf(self))
    await finishPlan((await import('./saved-plans.ts')).mergeSavedPlans(paths), options)
  })
  return program
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) finish(error.exitCode === 0 ? 0 : 2, information).catch(fail)
  else void finish(2, '', `flux-plan: ${inline(describeFatal(error))}\n`)
}

// With nowhere to say what went wrong, the exit status still has to.
process.stderr.on('error', () => {})
// Node's own status for a crash is 1, which here would mean "changes".
process.on('uncaughtException', fail)
// Should the program ever run out of work before it finishes, that must not read as "no changes".
process.exitCode = 2
createProgram().parseAsync().catch(fail)

#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { blockersOf, describeBlockers, isFailReason } from '../plan/gate.ts'
import type { Inspection } from '../plan/inspection.ts'
import type { Plan } from '../plan/plan.ts'
import { exitStatus } from '../plan/verdict.ts'
import { verificationStatus } from '../plan/verification.ts'
import { inline } from '../report/escape.ts'
import { renderPlan } from '../report/formats.ts'
import { Vault } from '../secrets/vault.ts'
import { describeFatal, UserError } from '../system/errors.ts'
import { allowInterruption } from '../system/interruptible.ts'
import { comparisonOfFlags } from './cli-revisions.ts'
import { completionScript, SHELLS } from './completion.ts'
import { configure } from './configure.ts'
import { installedHelpUrl } from './help-url.ts'
import {
  COMMAND_OPTIONS,
  type Flags,
  type OptionSpec,
  type Options,
  PLAN_OPTIONS,
  parseOptions,
  parsePlanOptions,
} from './options.ts'
import { print } from './output.ts'
import { planFor } from './plan-command.ts'
import { createProgress, wantsColour } from './progress.ts'

const OPTIONS = { ...PLAN_OPTIONS, ...COMMAND_OPTIONS }

type Name = keyof typeof OPTIONS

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
  const spec: OptionSpec = OPTIONS[name]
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

async function prepare(command: Command, headOnly = false, fixed: Flags['given'] = {}) {
  const typed = flagsOf(command)
  const flags = { ...typed, given: { ...typed.given, ...fixed } }
  const own = parseOptions(COMMAND_OPTIONS, flags)
  const request = { headOnly, staged: own.staged }
  const comparison = await comparisonOfFlags(parsePlanOptions(flags), request)
  const configuration = await configure(flags, comparison)
  const { context, target } = configuration.options
  if (context.length > 0 && target === 'git')
    throw new UserError('--context needs a live cluster. Add --target cluster.')
  return { ...configuration, own, revisions: comparison.revisions }
}

/** These commands print no plan, so a fault of the configuration ends them. */
async function prepareInspection(...args: Parameters<typeof prepare>) {
  if (args[0].getOptionValue('format') === 'html')
    throw new UserError('--format html is for plans. Use text, markdown or json here.')
  const { revisions, options, own, findings } = await prepare(...args)
  const error = findings.find(({ level }) => level === 'errors')
  if (error) throw new UserError(`${error.message} See line ${error.source?.line ?? 1}.`)
  return { revisions, options, own, vault: new Vault(), progress: progress.show }
}

async function finish(status: number, output: string, messages = ''): Promise<void> {
  progress.clear()
  // Exiting at once would cut off what a pipe has not yet taken.
  await new Promise((resolve) => process.stderr.write(messages, resolve))
  await print(output)
  process.exit(status)
}

async function reportOf(plan: Plan, format: Options['format']): Promise<string> {
  await allowInterruption()
  return renderPlan(plan, format, wantsColour(), { helpUrl: installedHelpUrl() })
}

async function finishPlan(plan: Plan, { format }: Options): Promise<void> {
  const status = plan.verification ? verificationStatus(plan) : exitStatus(plan)
  await finish(status, await reportOf(plan, format))
}

async function finishInspection(inspection: Inspection<unknown>, output: string): Promise<void> {
  const { renderProblems } = await import('../report/text.ts')
  await finish(inspection.errors.length > 0 ? 2 : 0, output, renderProblems(inspection, false))
}

async function diff(command: Command): Promise<void> {
  const { revisions, options, own, judge } = await prepare(command)
  const plan = judge(await planFor(revisions, options, own.only, progress.show))
  if (!own['fail-on']) return finishPlan(plan, options)
  const blockers = blockersOf(plan, own['fail-on'].filter(isFailReason))
  const status = plan.errors.length > 0 ? 2 : Number(blockers.length > 0)
  const why = status === 1 ? `flux-plan: --fail-on finds ${describeBlockers(blockers)}.\n` : ''
  await finish(status, await reportOf(plan, options.format), why)
}

async function build(command: Command): Promise<void> {
  const [run, { buildManifests }, { renderManifests, renderValues }] = await Promise.all([
    prepareInspection(command, true),
    import('./build.ts'),
    import('../report/inspection.ts'),
  ])
  const { values, releases } = run.own
  const objects = releases ? 'releases' : 'objects'
  const built = await buildManifests(run, command.args, values ? 'values' : objects)
  const render = values ? renderValues : renderManifests
  await finishInspection(built, render(built, run.options.format))
}

async function list(command: Command): Promise<void> {
  const [run, { listFleet }, { renderListing }] = await Promise.all([
    prepareInspection(command),
    import('./inspect.ts'),
    import('../report/inspection.ts'),
  ])
  const listing = await listFleet(run)
  await finishInspection(listing, renderListing(listing, run.options.format))
}

async function images(command: Command): Promise<void> {
  const { revisions, options, own } = await prepareInspection(command, false, { validate: 'off' })
  const plan = await planFor(revisions, options, own.only, progress.show)
  const found = {
    items: plan.images ?? [],
    errors: plan.errors,
    warnings: [],
    unchecked: plan.unchecked,
  }
  const { renderImages } = await import('../report/inspection.ts')
  await finishInspection(found, renderImages(found, options.format))
}

async function verify(command: Command): Promise<void> {
  const flags = flagsOf(command)
  const { wait } = parseOptions(COMMAND_OPTIONS, flags)
  const { verifyChange, revisionsToVerify } = await import('./verify.ts')
  const comparison = await revisionsToVerify(parsePlanOptions(flags))
  const { plan, options } = await verifyChange(flags, comparison, wait, progress.show)
  await finishPlan(plan, options)
}

async function render(command: Command): Promise<void> {
  const options = parsePlanOptions(flagsOf(command))
  await finishPlan((await import('./saved-plans.ts')).mergeSavedPlans(command.args), options)
}

async function completion({ args: [typed] }: Command): Promise<void> {
  const shell = SHELLS.find((each) => each === typed)
  if (!shell) throw new UserError(`The shell must be one of ${SHELLS.join(', ')}.`)
  const commands = COMMANDS.map(({ usage, description, options, choices = [] }) => ({
    name: usage.replace(/ .*/, ''),
    description,
    choices,
    flags: options.flatMap((name) => {
      const { value, choices: values = [] }: OptionSpec = OPTIONS[name]
      return toOptions(name)
        .filter(({ hidden }) => !hidden)
        .map((option) => ({
          name: option.name(),
          description: option.description,
          choices: value === undefined ? undefined : values,
        }))
    }),
  }))
  await finish(0, completionScript(shell, commands))
}

interface CommandSpec {
  usage: string
  /** The first sentence is the summary. */
  description: string
  options: Name[]
  /** Options that the command accepts, as `diff` does, but that its help leaves out. */
  unlisted?: Name[]
  choices?: readonly string[]
  run(command: Command): Promise<void>
}

const VALIDATION: Name[] = ['validate', 'crds', 'schemas', 'check-images']
const LIVE: Name[] = ['target', 'kubeconfig', 'context']

/** All options of a plan and some of the command's own, without those that have no effect. */
function optionsOf(own: Name[], unlisted: Name[]): Pick<CommandSpec, 'options' | 'unlisted'> {
  return { options: [...own, ...NAMES.filter((name) => !unlisted.includes(name))], unlisted }
}

const COMMANDS: CommandSpec[] = [
  {
    usage: 'diff',
    description:
      'Plan the change between two revisions. Exits 0 with no changes, 1 with changes, 2 on an error',
    ...optionsOf(['staged', 'only', 'fail-on'], []),
    run: diff,
  },
  {
    usage: 'build [NAME...]',
    description:
      'Print what Kustomizations or HelmReleases build at the head, with secrets masked. NAME is NAMESPACE/NAME, a name that is unique, or a directory. Without one, all Kustomizations are built',
    ...optionsOf(['releases', 'values'], [...VALIDATION, ...LIVE, 'all', 'ignore']),
    run: build,
  },
  {
    usage: 'list',
    description: 'Show clusters, Kustomizations and sources, and why each is affected',
    ...optionsOf([], [...VALIDATION, ...LIVE, 'ignore']),
    run: list,
  },
  {
    usage: 'images',
    description:
      'Print the images that the change newly names, one a line. Exits 0, or 2 on an error',
    ...optionsOf(['staged', 'only'], ['validate', 'crds', 'schemas', 'all', 'ignore', ...LIVE]),
    run: images,
  },
  {
    usage: 'verify',
    description:
      'Wait until Flux has answered a merged change, and say what it did. Exits 0 if all is applied, 1 if something is held or pending, 2 if something failed or differs. On the default branch, the change is the last commit',
    ...optionsOf(['wait'], [...VALIDATION, 'target']),
    run: verify,
  },
  {
    usage: 'render <PLAN...>',
    description: 'Merge saved JSON plans and print them in another format',
    options: ['format'],
    run: render,
  },
  {
    usage: 'completion <SHELL>',
    description:
      'Print the completion script for bash, zsh or fish. Load it with: source <(flux-plan completion bash)',
    options: [],
    choices: SHELLS,
    run: completion,
  },
]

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
  for (const { usage, description, options, unlisted = [], run } of COMMANDS) {
    const command = program.command(usage).description(description)
    command.summary(description.replace(/\. .*/, '')).action(() => run(command))
    for (const option of options.flatMap(toOptions)) command.addOption(option)
    for (const option of unlisted.flatMap(toOptions)) command.addOption(option.hideHelp())
  }
  return program
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) finish(error.exitCode === 0 ? 0 : 2, information).catch(fail)
  else void finish(2, '', `flux-plan: ${inline(describeFatal(error))}\n`)
}

// If standard error is closed, the exit status must still tell the result.
process.stderr.on('error', () => {})
// Node's own status for a crash is 1, which here would mean "changes".
process.on('uncaughtException', fail)
// Should the program ever run out of work before it finishes, that must not read as "no changes".
process.exitCode = 2
createProgram().parseAsync().catch(fail)

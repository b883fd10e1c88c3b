import { randomUUID } from 'node:crypto'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import * as core from '@actions/core'
import { textOf } from '../files/tree.ts'
import { howToAcknowledge, noticeOf, whoAcknowledged } from '../github/decision.ts'
import { readEvent, type WorkflowEvent } from '../github/event.ts'
import { reportToJob } from '../github/job.ts'
import { decide, publish, publishVerification, type Settings } from '../github/publish.ts'
import type { ReadLine } from '../github/review-comments.ts'
import { restoreSavedCache } from '../github/saved-cache.ts'
import { errorFinding, Failure, failed } from '../plan/finding.ts'
import { describeBlockers, isFailReason } from '../plan/gate.ts'
import { emptyPlan, type Plan } from '../plan/plan.ts'
import { countStates, verificationStatus } from '../plan/verification.ts'
import { inline } from '../report/escape.ts'
import { renderPlan } from '../report/formats.ts'
import { code } from '../report/markdown/escape.ts'
import { withFindings } from '../secrets/own-errors.ts'
import { keepJournal } from '../system/cleanup.ts'
import { describeFatal, UserError } from '../system/errors.ts'
import { configure } from './configure.ts'
import { comparisonOfEvent } from './github-revisions.ts'
import { actionHelpUrl } from './help-url.ts'
import {
  ACTION_OPTIONS,
  type ActionOptions,
  type Flags,
  type OptionSpec,
  type Options,
  PLAN_OPTIONS,
  parseOptions,
  parsePlanOptions,
  toSwitch,
} from './options.ts'
import { planFor } from './plan-command.ts'
import { createProgress } from './progress.ts'
import { verifyChange } from './verify.ts'

interface PlannedRun {
  plan: Plan
  format: Options['format']
  readLine: ReadLine
}

function readInputs(specs: Record<string, OptionSpec>): Flags {
  const read = (name: string, { value, repeats }: OptionSpec): unknown => {
    const text = core.getInput(name)
    if (text === '') return undefined
    if (repeats)
      return text
        .split(name === 'fail-on' ? /[\s,]+/ : '\n')
        .map((line) => line.trim())
        .filter(Boolean)
    return value ? text : toSwitch(text)
  }
  const given = Object.fromEntries(
    Object.entries(specs).map(([name, spec]) => [name, read(name, spec)]),
  )
  return { given, spell: (name) => `The input ${name}` }
}

async function savedPlan(paths: string[], { payload, headCommit }: WorkflowEvent): Promise<Plan> {
  const plan = (await import('./saved-plans.ts')).mergeSavedPlans(paths)
  const isAboutPullRequest = (payload.pull_request ?? payload.workflow_run) !== undefined
  const isForThisEvent =
    !isAboutPullRequest ||
    [plan.head, plan.pullRequestHead].includes(headCommit) ||
    plan.head === process.env.GITHUB_SHA
  // A run that broke off has no revisions, but an error to tell.
  if (plan.head === '' ? plan.errors.length > 0 : isForThisEvent) return plan
  throw failed(
    'wrong-head',
    'The saved plan is for another commit than the one that this run is about.',
    {
      remedy: 'Run the planning job again.',
    },
  )
}

async function makePlan(event: WorkflowEvent, inputs: ActionOptions): Promise<PlannedRun> {
  const flags = readInputs(PLAN_OPTIONS)
  const typed = parsePlanOptions(flags)
  if (inputs.plans.length > 0)
    return {
      plan: await savedPlan(inputs.plans, event),
      format: typed.format,
      readLine: () => undefined,
    }
  const [comparison] = await Promise.all([
    comparisonOfEvent(event, typed, inputs),
    inputs.cache && restoreSavedCache(),
  ])
  const { revisions } = comparison
  const progress = createProgress(inline)
  if (inputs.verify) {
    const { plan, options } = await verifyChange(
      flags,
      comparison,
      inputs.wait,
      progress.show,
    ).finally(progress.clear)
    return { plan, format: options.format, readLine: () => undefined }
  }
  const { options, judge } = await configure(flags, comparison)
  const plan = judge(await planFor(revisions, options, [], progress.show).finally(progress.clear))
  const readLine: ReadLine = ({ file, line = 0, side = 'head' as const }) => {
    const content = revisions.trees[side].files.get(file)
    return content && textOf(content).split('\n')[line - 1]
  }
  return {
    plan: { ...plan, pullRequestHead: event.payload.pull_request?.head.sha },
    format: options.format,
    readLine,
  }
}

/**
 * Even a run that breaks off is published, or the comment of an earlier push would pass for this
 * one's.
 */
function brokenOff(error: unknown): PlannedRun {
  const finding =
    error instanceof Failure ? error.finding : errorFinding('fatal', describeFatal(error))
  const plan = withFindings(emptyPlan('', ''), [{ ...finding, level: 'errors' }])
  return { plan, format: 'text', readLine: () => undefined }
}

function defaultKey(): string {
  const { GITHUB_WORKFLOW, GITHUB_JOB } = process.env
  return [GITHUB_WORKFLOW, GITHUB_JOB, core.getInput('path')].filter(Boolean).join('/')
}

/**
 * The plan carries what its configuration says, since a job that publishes saved plans has no
 * checkout.
 */
function settingsOf(event: WorkflowEvent, inputs: ActionOptions, { config }: Plan): Settings {
  return {
    event,
    token: inputs['github-token'],
    key: inputs['comment-key'] ?? defaultKey(),
    comments: inputs.comment,
    reviews: inputs['review-comments'],
    checkName: inputs['check-name'],
    verdictLabel: inputs['verdict-label'],
    failOn:
      inputs['fail-on'].length > 0
        ? inputs['fail-on']
        : (config?.failOn ?? []).filter(isFailReason),
    acknowledgeLabel: inputs['acknowledge-label'] ?? config?.acknowledgeLabel,
  }
}

const linksOf = ({ serverUrl, repository, runUrl }: WorkflowEvent) => ({
  repositoryUrl: `${serverUrl}/${repository}`,
  runUrl,
  helpUrl: actionHelpUrl(serverUrl),
})

/** Publishes a plan. Gives the reason why the check fails, if it does. */
async function conclude(
  plan: Plan,
  settings: Settings,
  readLine: ReadLine,
): Promise<string | undefined> {
  const contact = await decide(plan, settings)
  const { decision } = contact
  const markdown = { ...linksOf(settings.event), notice: noticeOf(decision, code) }
  try {
    reportToJob(plan, markdown, settings.key + core.getInput('path'))
  } finally {
    // A full disk fails the step, but must not leave the comment of an earlier push standing.
    await publish(contact, { plan, decision, markdown }, settings, readLine)
  }

  if (decision.acknowledged.length > 0) core.info(inline(whoAcknowledged(decision, String)))
  if (decision.failing.length === 0) return undefined
  return `The Flux plan has ${describeBlockers(decision.failing)}. ${howToAcknowledge(decision, String)}`.trim()
}

/** Publishes what Flux did. Gives the reason why the job fails, if it does. */
async function concludeVerification(
  plan: Plan,
  settings: Settings,
  inputs: ActionOptions,
): Promise<string | undefined> {
  const markdown = linksOf(settings.event)
  const keys = { section: defaultKey(), comment: inputs['comment-key'] }
  try {
    reportToJob(plan, markdown, keys.section)
  } finally {
    await publishVerification(plan, markdown, settings, keys)
  }
  if (verificationStatus(plan) === 0) return undefined
  const open = countStates((plan.verification ?? []).filter(({ state }) => state !== 'applied'))
  return open
    ? `Flux has not applied the change as planned: ${open}.`
    : 'The change could not be verified.'
}

/** Plans and publishes. Gives the reason why the check fails, if it does. */
async function run(event: WorkflowEvent): Promise<string | undefined> {
  const inputs = parseOptions(ACTION_OPTIONS, readInputs(ACTION_OPTIONS))
  if (inputs.verify && (event.payload.pull_request ?? event.payload.merge_group))
    throw new UserError('The input verify is for after the merge. Run it on the push event.')
  const { format, readLine, ...outcome } = await makePlan(event, inputs).catch(brokenOff)
  const plan = {
    ...outcome.plan,
    pullRequest: event.pullRequest ?? outcome.plan.pullRequest,
    verification: outcome.plan.verification ?? (inputs.verify ? [] : undefined),
  }
  // HTML is of no use in a log, and the output `html-file` always has the page.
  process.stdout.write(
    await renderPlan(plan, format === 'html' ? 'text' : format, !process.env.NO_COLOR, {
      helpUrl: actionHelpUrl(event.serverUrl),
    }),
  )

  const settings = settingsOf(event, inputs, plan)
  return inputs.verify
    ? concludeVerification(plan, settings, inputs)
    : conclude(plan, settings, readLine)
}

async function main(): Promise<void> {
  const journal = join(process.env.RUNNER_TEMP || tmpdir(), `flux-plan-${randomUUID()}.journal`)
  keepJournal(journal)
  core.saveState('journal', journal)

  const event = readEvent()
  // Editing or labelling a merged pull request starts a run too, but its checkout is the base
  // branch.
  const isClosed = event.payload.pull_request?.state === 'closed'
  if (isClosed) core.info('The pull request is closed, so nothing is planned.')
  const failure = isClosed ? undefined : await run(event)
  if (failure === undefined) process.exitCode = 0
  else core.setFailed(inline(failure))
}

function fail(error: unknown): void {
  core.setFailed(inline(describeFatal(error)))
}

process.on('uncaughtException', (error) => {
  fail(error)
  process.exit()
})
// The step fails unless it gets to its end.
process.exitCode = 1
main()
  .catch(fail)
  .then(() => process.stdout.write('', () => process.exit()))

import { randomUUID } from 'node:crypto'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import * as core from '@actions/core'
import { textOf } from '../files/tree.ts'
import { readEvent, type WorkflowEvent } from '../github/event.ts'
import { reportToJob } from '../github/job.ts'
import { publish } from '../github/publish.ts'
import type { ReadLine } from '../github/review-comments.ts'
import { Failure } from '../plan/finding.ts'
import { emptyPlan, type Plan } from '../plan/plan.ts'
import { reasonsToFail } from '../plan/verdict.ts'
import { inline } from '../report/escape.ts'
import { renderPlan } from '../report/formats.ts'
import { withError } from '../secrets/own-errors.ts'
import { keepJournal } from '../system/cleanup.ts'
import { describeFatal } from '../system/errors.ts'
import { revisionsOfEvent } from './github-revisions.ts'
import {
  ACTION_OPTIONS,
  type ActionOptions,
  type OptionSpec,
  type Options,
  PLAN_OPTIONS,
  parseOptions,
  parsePlanOptions,
} from './options.ts'
import { planChange } from './pipeline.ts'
import { createProgress } from './progress.ts'
import { mergeSavedPlans } from './saved-plans.ts'

interface Outcome {
  plan: Plan
  format: Options['format']
  readLine: ReadLine
}

const SWITCHES: Record<string, boolean> = { true: true, false: false }
const spell = (name: string): string => `The input ${name}`

function readInputs(specs: Record<string, OptionSpec>): Record<string, unknown> {
  const read = (name: string, { value, repeats }: OptionSpec): unknown => {
    const text = core.getInput(name)
    if (text === '') return undefined
    if (repeats)
      return text
        .split(name === 'fail-on' ? /[\s,]+/ : '\n')
        .map((line) => line.trim())
        .filter(Boolean)
    return value ? text : (SWITCHES[text.toLowerCase()] ?? text)
  }
  return Object.fromEntries(Object.entries(specs).map(([name, spec]) => [name, read(name, spec)]))
}

function savedPlan(paths: string[], { payload, headCommit }: WorkflowEvent): Plan {
  const plan = mergeSavedPlans(paths)
  const isForThisEvent =
    !(payload.pull_request ?? payload.workflow_run) ||
    [plan.head, plan.pullRequestHead].includes(headCommit) ||
    plan.head === '' ||
    plan.head === process.env.GITHUB_SHA
  return isForThisEvent && (plan.head !== '' || plan.errors.length > 0)
    ? plan
    : withError(
        emptyPlan('', ''),
        'wrong-head',
        'The saved plan is for another commit than the one that this run is about. Run the planning job again.',
      )
}

async function makePlan(event: WorkflowEvent, inputs: ActionOptions): Promise<Outcome> {
  const options = parsePlanOptions(readInputs(PLAN_OPTIONS), spell)
  if (inputs.plans.length > 0)
    return { plan: savedPlan(inputs.plans, event), format: options.format, readLine: () => undefined }
  const revisions = await revisionsOfEvent(event, options, inputs['github-token'])
  const progress = createProgress(inline)
  const plan = await planChange(revisions, options, progress.show).finally(progress.clear)
  const readLine: ReadLine = ({ file, line = 0, side = 'head' as const }) => {
    const content = revisions.trees[side].files.get(file)
    return content && textOf(content).split('\n')[line - 1]
  }
  return { plan: { ...plan, pullRequestHead: event.payload.pull_request?.head.sha }, format: options.format, readLine }
}

/** Even a run that breaks off is published, or the comment of an earlier push would pass for this one's. */
function brokenOff(error: unknown): Outcome {
  const { code, message } =
    error instanceof Failure ? error.finding : { code: 'fatal' as const, message: describeFatal(error) }
  return { plan: withError(emptyPlan('', ''), code, message), format: 'text', readLine: () => undefined }
}

async function main(): Promise<void> {
  const journal = join(process.env.RUNNER_TEMP || tmpdir(), `flux-plan-${randomUUID()}.journal`)
  keepJournal(journal)
  core.saveState('journal', journal)

  const event = readEvent()
  const inputs = parseOptions(ACTION_OPTIONS, readInputs(ACTION_OPTIONS), spell)
  const { plan, format, readLine } = await makePlan(event, inputs).catch(brokenOff)
  const reasons = reasonsToFail(plan, inputs['fail-on'])
  const key =
    inputs['comment-key'] ??
    [process.env.GITHUB_WORKFLOW, process.env.GITHUB_JOB, core.getInput('path')].filter(Boolean).join('/')
  const markdown = { repositoryUrl: `${event.serverUrl}/${event.repository}`, runUrl: event.runUrl }

  process.stdout.write(await renderPlan(plan, format, !process.env.NO_COLOR))
  reportToJob(plan, markdown, key + core.getInput('path'))

  const wishes = { comments: inputs.comment, reviews: inputs['review-comments'], checkName: inputs['check-name'] }
  await publish(plan, {
    event,
    token: inputs['github-token'],
    key,
    ...wishes,
    passes: reasons.length === 0,
    markdown,
    readLine,
  })
  if (reasons.length > 0) core.setFailed(`The Flux plan has ${reasons.join(' and ')}.`)
  else process.exitCode = 0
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

import { join } from 'node:path'
import { emptyPlan } from '../../src/plan/plan.ts'
import { FakeGitHub } from './fake-github.ts'
import { newDirectory, writeTree } from './programs.ts'
import { pullRequest } from './repository.ts'
import { runAction } from './runner.ts'

export const githubFor = async (base, head) => new FakeGitHub().start(await pullRequest(base, head))

/** The inputs of a job that only saves its plan. */
export const QUIET = { comment: 'false', 'review-comments': 'false' }

/** Adds a commit to another branch, which starts from main if it is new. */
export async function commitTo(repository, branch, files) {
  await repository
    .git('checkout', '--quiet', branch)
    .catch(() => repository.git('checkout', '-qb', branch, 'main'))
  const commit = await repository.commit(files)
  await repository.git('checkout', '--quiet', 'change')
  return commit
}

/** The privileged job of fork-publish.yml, which has no checkout. */
export function publishFromWorkflowRun(github, plans, run = {}) {
  const head = {
    head_sha: github.head,
    head_branch: 'change',
    head_repository: { owner: { login: 'fork' } },
  }
  return runAction(github, {
    name: 'workflow_run',
    payload: { workflow_run: { ...head, pull_requests: [], ...run } },
    workspace: newDirectory(),
    inputs: { plans },
    env: { GITHUB_WORKFLOW: 'Publish Flux plan', GITHUB_JOB: 'publish' },
  })
}

/** Puts the pull request in a merge queue, as one commit on top of main. */
export async function runInMergeQueue(github, inputs) {
  const { repository } = github
  const base = await repository.git('rev-parse', 'main')
  const branch = `gh-readonly-queue/main/pr-7-${base}`
  await repository.git('checkout', '--quiet', '-B', branch, 'main')
  await repository.git('merge', '--quiet', '--squash', 'change')
  const head = await repository.commit({})
  await repository.git('checkout', '--quiet', 'change')
  const payload = {
    merge_group: { base_sha: base, head_sha: head, head_ref: `refs/heads/${branch}` },
  }
  return runAction(github, { name: 'merge_group', payload, branch, inputs })
}

/** Publishes a plan with these lists for the pull request's head, without building anything. */
export function publishPlan(github, lists, inputs = {}) {
  const plan = { ...emptyPlan(github.head, github.head), ...lists }
  const workspace = writeTree(newDirectory(), { 'plan.json': JSON.stringify(plan) })
  const payload = {
    pull_request: { number: 7, head: { sha: github.head }, base: { sha: github.head } },
  }
  return runAction(github, {
    payload,
    workspace,
    inputs: { ...inputs, plans: join(workspace, 'plan.json') },
  })
}

import * as z from 'zod/mini'
import { type GitHub, GitHubError, isGone, unless } from './client.ts'
import type { Forge } from './forge-requests.ts'
import { giteaForge } from './gitea.ts'
import * as replies from './replies.ts'

function githubForge(github: GitHub): Forge {
  const labels = z.array(replies.label)
  return {
    pullRequestsOf: async (commit) =>
      (await github.list(`commits/${commit}/pulls`, replies.pullRequest).catch(unless(isGone))) ??
      [],
    changedFiles: (number) => github.list(`pulls/${number}/files`, replies.changedFile),
    lineComments: (number) => github.list(`pulls/${number}/comments`, replies.comment),
    async postReview(number, { commit, body, comments, findPosted }) {
      await github.request('POST', `pulls/${number}/reviews`, {
        reply: replies.created,
        data: { commit_id: commit, event: 'COMMENT', body, comments },
        findResult: () => findPosted(comments),
      })
    },
    removeLineComment: (_, { id }) => github.remove(`pulls/comments/${id}`),
    labelEvents: (number) => github.list(`issues/${number}/events`, replies.issueEvent),
    async addLabel(number, name) {
      const request = { reply: labels, data: { labels: [name] } }
      await github.request('POST', `issues/${number}/labels`, request).catch((error: unknown) => {
        if (!(error instanceof GitHubError && /permission to create labels/.test(error.message)))
          throw error
        const remedy = 'Create it, or grant "issues: write"'
        throw new GitHubError(`the repository has no label ${name}. ${remedy}`)
      })
    },
    removeLabel: (number, { name }) =>
      github.remove(
        `issues/${number}/labels/${encodeURIComponent(name.toLowerCase())}`,
        z.union([labels, replies.noContent]),
      ),
  }
}

export const forgeOf = (github: GitHub): Forge =>
  github.isGitea ? giteaForge(github) : githubForge(github)

import * as z from 'zod/mini'
import { VERDICTS, type Verdict } from '../plan/codes.ts'
import { type GitHub, GitHubError } from './client.ts'
import * as replies from './replies.ts'

const labelFor = (verdict: Verdict): string => `flux-plan:${verdict}`

/** The old label goes first, so that a failure in between cannot leave a dangerous change marked as routine. */
export async function keepVerdictLabel(
  github: GitHub,
  { number, labels }: replies.PullRequest,
  verdict: Verdict,
): Promise<void> {
  const path = `issues/${number}/labels`
  const reply = z.array(replies.label)
  const present = VERDICTS.filter((each) =>
    labels?.some(({ name }) => name.toLowerCase() === labelFor(each)),
  )
  for (const old of present.filter((each) => each !== verdict))
    await github.remove(
      `${path}/${encodeURIComponent(labelFor(old))}`,
      z.union([reply, replies.noContent]),
    )
  if (present.includes(verdict)) return
  await github
    .request('POST', path, { reply, data: { labels: [labelFor(verdict)] } })
    .catch((error: unknown) => {
      if (!(error instanceof GitHubError && /permission to create labels/.test(error.message)))
        throw error
      throw new GitHubError(
        `the repository has no label ${labelFor(verdict)}. Create it, or grant "issues: write"`,
      )
    })
}

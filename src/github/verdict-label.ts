import { VERDICTS, type Verdict } from '../plan/codes.ts'
import type { GitHub } from './client.ts'
import { forgeOf } from './forge.ts'
import type { PullRequest } from './replies.ts'

const labelFor = (verdict: Verdict): string => `flux-plan:${verdict}`

/**
 * The old label is removed first, so that a failure in between cannot leave a dangerous change
 * marked as routine.
 */
export async function keepVerdictLabel(
  github: GitHub,
  { number, labels }: PullRequest,
  verdict: Verdict,
): Promise<void> {
  const forge = forgeOf(github)
  const names = VERDICTS.map(labelFor)
  const present = (labels ?? []).filter(({ name }) => names.includes(name.toLowerCase()))
  const outdated = present.filter(({ name }) => name.toLowerCase() !== labelFor(verdict))
  for (const label of outdated) await forge.removeLabel(number, label)
  if (outdated.length === present.length) await forge.addLabel(number, labelFor(verdict))
}

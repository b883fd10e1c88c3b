import type { Inputs } from '../../kustomize/inputs.ts'
import type { Rendering } from '../kind.ts'

/** Why a Kustomization may apply files of this repository that it is not seen to read. */
export function blindSpotOf(
  name: string,
  local: Inputs,
  hasRelatedBase: boolean,
  rendering: Rendering | undefined,
): string | undefined {
  const isUnread = !rendering || rendering.unread.length > 0
  if (local.failure?.finding.level === 'unchecked' || (local.gaps.length > 0 && isUnread))
    return `the source of ${name} was not read`
  return hasRelatedBase && isUnread ? `a remote base of ${name} was not read` : undefined
}

import { type Applier, whereIs } from '../fleet/applier.ts'
import { ownSourceOf, type Root } from '../fleet/root.ts'
import type { ClusterState } from '../fleet/state.ts'
import { idOf } from '../manifest/object.ts'
import { type Finding, uncheckedFinding, warning } from '../plan/finding.ts'
import { describeRef } from '../sources/followed-ref.ts'
import { locationOf, withoutCredentials } from '../sources/location.ts'

/** For a root whose old and new ref were both read: what the comparison of the two leaves out. */
function ofMovedRef(state: ClusterState, base: Root, head: Root, applier: Applier): Finding[] {
  const wanted = describeRef(head.entry.heldRef?.source)
  const declared = describeRef(head.source)
  const findings: Finding[] = []
  if (wanted && declared && declared !== wanted) {
    const message = `At ${wanted}, the root declares that its source follows ${declared}. Flux applies that declaration, and so leaves ${wanted} again.`
    const remedy = `Make the same edit at ${wanted}.`
    findings.push(warning('root-source-changed', message, { ...whereIs(applier), remedy }))
  }
  // A root that followed the base branch until now applies the whole merge before it moves.
  if (wanted && !base.entry.heldRef && state.workspace.revisions.changedPaths.length > 1) {
    const message = `Flux applies this merge before the root moves to ${wanted}. This plan shows only the move, and not the other edits.`
    const remedy = 'Move the ref in a pull request of its own.'
    findings.push(uncheckedFinding('root-source-changed', message, { ...whereIs(applier), remedy }))
  }
  return findings
}

/** Reports a root that is pointed at another repository, or at a ref that cannot be read. */
export function rootSourceFindings(state: ClusterState): Finding[] {
  const { base, head } = state.roots
  const [root] = state.appliers.values()
  if (!base || !head || !root?.head) return []
  if (base.entry.heldRef && base.entry === head.entry) return []
  if (base.entry.heldRef || head.entry.heldRef) return ofMovedRef(state, base, head, root.head)
  const [before, after] = [ownSourceOf(base), ownSourceOf(head)]
  if (!base.source || !before || !after) return []
  const [former, current] = head.source
    ? [locationOf(base.source), locationOf(head.source)]
    : [idOf(before), idOf(after)]
  if (former === current) return []
  const message = `The root's source now points at ${withoutCredentials(current)}. Everything in this cluster will then come from there, and this plan does not show that.`
  return [
    uncheckedFinding('root-source-changed', message, {
      ...whereIs(root.head),
      remedy: 'Compare the two with --base and --head.',
    }),
  ]
}

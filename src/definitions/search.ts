import type { Need } from '../appliers/kind.ts'
import { type Applier, hasFailed } from '../fleet/applier.ts'
import { isOpaque, needAll, unreadAppliers } from '../fleet/presence.ts'
import type { ClusterState } from '../fleet/state.ts'
import { wordsOfGroups } from '../manifest/kinds.ts'

const CRD = 'CustomResourceDefinition'

function namesOf({ name, kind, inputs }: Applier): string {
  return [name, ...Object.values(kind.describe(inputs))].join(' ')
}

/** Whether an applier that is not read in full may define one of the groups, or lead to a chart. */
async function mayLeadTo(
  applier: Applier,
  groups: readonly string[],
  { offline, kinds }: ClusterState['workspace'],
): Promise<boolean> {
  const { outlook, inputs, policy, result } = applier
  if (isOpaque(applier)) {
    const answers = await Promise.all(groups.map((group) => outlook.mayDefine?.(group)))
    return answers.includes(true)
  }
  // A tenant's repository is not fetched for this, since a tenant rarely may define kinds.
  if (!inputs.isLocal && !offline) return policy.apply.serviceAccount === undefined
  // Offline, only a chart in this repository can be read.
  const release = { kind: 'HelmRelease', mentions: offline ? 'GitRepository' : undefined }
  return !result && kinds.skipped.length === 0 && outlook.mayYield(release)
}

/**
 * Looks for the definitions of API groups among all appliers of a cluster. Each call names the
 * appliers to render next: first those whose files hold a definition, then those with a likely
 * name, and then the rest together. A chart is rendered only if its files define a group.
 */
export class DefinitionSearch {
  readonly #tried = new WeakMap<ClusterState['cluster'], Set<string>>()

  async next(
    state: ClusterState,
    destination: string | undefined,
    groups: readonly string[],
  ): Promise<Need[]> {
    const tried = this.#tried.get(state.cluster) ?? new Set()
    this.#tried.set(state.cluster, tried)
    const unread = unreadAppliers(state, destination).filter(
      (applier) =>
        !tried.has(applier.key) &&
        !hasFailed(applier) &&
        state.appliers.get(applier.key)?.reasons.length === 0,
    )

    const words = wordsOfGroups(groups)
    const mayHold = ({ outlook, inputs }: Applier, kind: string, texts: readonly string[]) =>
      outlook.cost === 'local' &&
      inputs.isLocal &&
      texts.some((mentions) => outlook.mayYield({ kind, mentions }))
    const isLikely = (applier: Applier): boolean =>
      words.some((word) => namesOf(applier).includes(word)) ||
      mayHold(applier, 'HelmRelease', words)
    const leading = async (appliers: Applier[]): Promise<Applier[]> => {
      const answers = await Promise.all(
        appliers.map((applier) => mayLeadTo(applier, groups, state.workspace)),
      )
      return appliers.filter((_, index) => answers[index])
    }

    let chosen = unread.filter((applier) => mayHold(applier, CRD, groups))
    if (chosen.length === 0) chosen = await leading(unread.filter(isLikely))
    if (chosen.length === 0) chosen = await leading(unread)
    for (const { key } of chosen) tried.add(key)
    return needAll(chosen)
  }
}

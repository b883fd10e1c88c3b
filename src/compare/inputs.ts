// What the plan says of the inputs behind a change, which the verdict `routine` rests on.
import { reasonsFor } from '../fleet/affected.ts'
import type { Applier, ApplierPair } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { groupBy } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import { idOf } from '../manifest/object.ts'
import type { ChangeData } from '../plan/plan.ts'
import type { Entry } from './entry.ts'

type InputFacts = Pick<ChangeData, 'feeds' | 'chartSource' | 'chartEdited' | 'chartVersions'>

const chartSourceOf = (applier: Applier | undefined): string | undefined =>
  applier?.kind.describe(applier.inputs).chartSource

function chartVersionsOf({ base, head }: ApplierPair): ChangeData['chartVersions'] {
  const [from, to] = [base?.result?.chart?.version, head?.result?.chart?.version]
  return from !== undefined && to !== undefined && from !== to ? { from, to } : undefined
}

export function inputFactsIn(state: ClusterState): (entry: Entry) => InputFacts {
  const changedPaths = new Set(state.workspace.revisions.changedPaths)
  // An applier that is planned only for `--all` is not changed by what it reads.
  const changed = state.affected.filter(({ base, head }) => reasonsFor(base, head).length > 0)
  const reads = changed.flatMap(({ head }) =>
    head ? [...head.dataRead].map((id) => ({ key: `${head.home}|${id}`, reader: head.id })) : [],
  )
  const readersOf = groupBy(reads, ({ key }) => key)
  const releasesOf = groupBy(state.affected, ({ head }) => `${head?.home}|${chartSourceOf(head)}`)
  const edited = new Map<ApplierPair, boolean>()
  const readsEditedFile = (pair: ApplierPair): boolean =>
    cached(edited, pair, () =>
      [pair.base, pair.head].some((applier) =>
        applier?.inputs.files.some(({ file }) => changedPaths.has(file.repoPath ?? '')),
      ),
    )

  return ({ pair, base, head, destination, ref }) => {
    const key = `${destination}|${idOf(ref)}`
    const chartSource = chartSourceOf((head ?? base)?.applier)
    return {
      feeds: readersOf
        .get(key)
        ?.map(({ reader }) => reader)
        .sort(),
      chartSource,
      chartEdited: (chartSource !== undefined && pair && readsEditedFile(pair)) || undefined,
      chartVersions: releasesOf.get(key)?.map(chartVersionsOf).find(Boolean),
    }
  }
}

import { bothSides, type Sides } from '../../../lib/sides.ts'
import { formatPath } from '../../../manifest/field-path.ts'
import { isSuspended } from '../../../manifest/flux.ts'
import { at } from '../../../manifest/json.ts'
import { type Finding, warning } from '../../../plan/finding.ts'
import type { Rendering } from '../../kind.ts'
import type { Release } from '../inputs.ts'
import { type RenderedPair, usable } from '../transition.ts'
import { isIncomplete } from '../values.ts'
import type { ValuePath } from './chart-keys.ts'
import { findUnusedValues, type ProbedRelease, type UnusedValue } from './search.ts'

function findingOf({ path, wasRead, meant }: UnusedValue): Finding {
  const message = wasRead
    ? `The new chart ignores the value ${formatPath(path)}, which the old one used.`
    : `The value ${formatPath(path)} changes nothing in what the chart renders.`
  const advice = wasRead
    ? "Look for its successor in the chart's release notes, or remove it."
    : "Check it against the chart's values.yaml, or remove it."
  return warning('unused-value', message, {
    keys: ['spec', 'values', ...path],
    remedy: meant ? `Did you mean ${formatPath(meant)}?` : advice,
  })
}

/** Whether a finding may name a value. The keys of values from a Secret are secret too. */
function mayName({ object, valuesFrom, scope }: Release, path: ValuePath): boolean {
  const readsSecret = valuesFrom.some(
    ({ reference, entry }) => reference.kind === 'Secret' && !at(entry, 'targetPath'),
  )
  if (scope.tools.vault.hasSecrets([...path])) return false
  return !readsSecret || at(object, 'spec', 'values', ...path) !== undefined
}

/** The warnings about values that the chart does not read. Silent unless all values are known. */
export async function unusedValueFindings(
  releases: Partial<Sides<Release>>,
  pair: RenderedPair,
  renderings: Partial<Sides<Rendering>>,
): Promise<Finding[]> {
  const { base, head } = bothSides((side): ProbedRelease | undefined => {
    const [loaded, rendered] = [pair.loaded[side], usable(pair.rendered[side])]
    if (!loaded || !rendered || isIncomplete(loaded.values)) return undefined
    return {
      values: loaded.values.values,
      chart: loaded.chart.tree,
      objects: renderings[side]?.objects.map(({ object }) => object) ?? [],
      render: rendered.renderWith,
    }
  })
  const release = releases.head
  if (!release || !head || (releases.base && !base) || isSuspended(release.object)) return []
  const isNewChart = pair.loaded.base?.chart.digest !== pair.loaded.head?.chart.digest
  const unused = await findUnusedValues({ base, head, isNewChart }, (path) =>
    mayName(release, path),
  )
  return unused.map(findingOf)
}

import type { ValuePath } from '../appliers/helm-release/unused-values/chart-keys.ts'
import {
  findUnusedValues,
  type ProbedRelease,
  type UnusedValue,
} from '../appliers/helm-release/unused-values/search.ts'
import type { SubjectFinding } from '../compare/entry.ts'
import { digestOf, isYamlPath } from '../files/tree.ts'
import { type Applier, type ApplierPair, renderedBy, whereIs } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { placedDocumentsOf } from '../kustomize/locate-object.ts'
import { formatPath } from '../manifest/field-path.ts'
import { at, listAt, textAt } from '../manifest/json.ts'
import { warning } from '../plan/finding.ts'
import type { SourceLocation } from '../plan/plan.ts'
import type { Check } from './check.ts'
import { hasKnownBase } from './edits.ts'
import { lineOfKeys } from './lines.ts'

function renderedOf(applier: Applier | undefined): ProbedRelease | undefined {
  const probe = applier?.result?.probe
  return probe && { ...probe, objects: renderedBy(applier).map(({ object }) => object) }
}

/** In the release itself, or else in a patch or a file of values that its Kustomization reads and the change edits. */
function lineOf(
  { workspace }: ClusterState,
  release: Applier,
  path: ValuePath,
): SourceLocation | undefined {
  const declared = release.declaredAt()
  const inline = declared?.document && lineOfKeys(declared.document, ['spec', 'values', ...path])
  const { changedPaths } = workspace.revisions
  const own = declared && inline ? { file: declared.file, line: inline } : undefined
  if (own && changedPaths.includes(own.file)) return own
  for (const { file } of release.parent?.inputs.files ?? []) {
    const { repoPath = '' } = file
    if (!isYamlPath(repoPath) || !changedPaths.includes(repoPath)) continue
    const line = placedDocumentsOf(file)
      .map((document) => lineOfKeys(document, path))
      .find(Boolean)
    if (line) return { file: repoPath, line }
  }
  return own
}

function findingOf(
  state: ClusterState,
  release: Applier,
  { path, wasRead, meant }: UnusedValue,
): SubjectFinding {
  const message = wasRead
    ? `The new chart ignores the value ${formatPath(path)}, which the old one used.`
    : `The value ${formatPath(path)} changes nothing in what the chart renders.`
  const advice = wasRead
    ? "Look for its successor in the chart's release notes, or remove it."
    : "Check it against the chart's values.yaml, or remove it."
  const place = whereIs(release)
  return warning('unused-value', message, {
    ...place,
    source: lineOf(state, release, path) ?? place.source,
    remedy: meant ? `Did you mean ${formatPath(meant)}?` : advice,
  })
}

async function findingsOf(state: ClusterState, pair: ApplierPair): Promise<SubjectFinding[]> {
  const release = pair.head
  const [base, head] = [renderedOf(pair.base), renderedOf(release)]
  if (
    !release ||
    !head ||
    (pair.base && !base) ||
    release.policy.suspended ||
    !hasKnownBase(state, pair)
  )
    return []
  // The keys of values from a Secret are secret too.
  const readsSecret = listAt(release.object, 'spec', 'valuesFrom').some(
    (entry) => textAt(entry, 'kind') === 'Secret' && !textAt(entry, 'targetPath'),
  )
  const mayName = (path: ValuePath): boolean =>
    !state.workspace.vault.hasSecrets([...path]) &&
    (!readsSecret || at(release.object, 'spec', 'values', ...path) !== undefined)
  const isNewChart =
    base !== undefined &&
    base.chart !== head.chart &&
    digestOf(base.chart.files) !== digestOf(head.chart.files)
  const unused = await findUnusedValues({ base, head, isNewChart }, mayName)
  return unused.map((value) => findingOf(state, release, value))
}

export const unusedValue: Check = {
  run: async (state) =>
    (await Promise.all(state.affected.map((pair) => findingsOf(state, pair)))).flat(),
}

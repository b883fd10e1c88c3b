import type { SubjectFinding } from '../compare/entry.ts'
import { type Applier, type ApplierPair, renderedBy, whereIs } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { placedDocumentsOf } from '../kustomize/locate-object.ts'
import { groupBy, uniqueBy } from '../lib/collections.ts'
import { nearestName } from '../lib/nearest-name.ts'
import { lineUnder } from '../locate/leaves.ts'
import { at, entriesOf, isEqual, mapAt, textAt, toJsonText } from '../manifest/json.ts'
import { warning } from '../plan/finding.ts'
import type { SourceLocation } from '../plan/plan.ts'
import type { Check } from './check.ts'
import { isJudgeable } from './edits.ts'
import {
  declaredIn,
  kustomizationIn,
  maySelectAnything,
  patchesIn,
  patchesOf,
  selects,
  type TargetedPatch,
  without,
} from './patch-targets.ts'

const keyOf = ({ file, target }: TargetedPatch): string => `${file?.repoPath} ${toJsonText(target)}`

/** The entry as the applier's own manifest has it. A patch that a parent gives it is not there. */
function writtenIn(applier: Applier, { target }: TargetedPatch): TargetedPatch | undefined {
  const written = applier.declaredAt()?.document?.value() ?? null
  return patchesIn(written, undefined).find((patch) => isEqual(patch.target, target))
}

/** A patch for whoever includes it need not fit each of them. */
function isBlanket(state: ClusterState, applier: Applier, patch: TargetedPatch): boolean {
  const { file, target } = patch
  if (!file) return writtenIn(applier, patch) === undefined
  if (at(kustomizationIn(file), 'kind') !== 'Component') return false
  const reads = ({ key, head }: ApplierPair): boolean =>
    key !== applier.key && (head?.inputs.files.some((each) => each.file === file) ?? false)
  return at(target, 'name') === undefined || [...state.appliers.values()].some(reads)
}

/** Whether the change adds or edits the patch, or takes away the object that the patch names. */
function isBroughtAbout(
  { workspace }: ClusterState,
  { base }: ApplierPair,
  patch: TargetedPatch,
  former: TargetedPatch[],
): boolean {
  const same = former.find(({ entry }) => isEqual(entry, patch.entry))
  if (!base || !same)
    return !patch.file || workspace.revisions.changedPaths.includes(patch.file.repoPath ?? '')
  return at(patch.target, 'name') !== undefined && maySelectAnything(base, same)
}

function lineOf(applier: Applier, patch: TargetedPatch): SourceLocation | undefined {
  const declared = applier.declaredAt()
  const [file, document, pointer] = patch.file
    ? [patch.file.repoPath, placedDocumentsOf(patch.file)[0], patch.pointer]
    : [declared?.file, declared?.document, writtenIn(applier, patch)?.pointer]
  const line = document && pointer && lineUnder(document, [...pointer, 'target'])
  return file && line ? { file, line } : undefined
}

function remedyFor(applier: Applier, { target }: TargetedPatch): string {
  const rendered = renderedBy(applier).map(({ object }) => object)
  const objects = [...declaredIn(applier), ...rendered]
  if (rendered.some((object) => selects(target, object)))
    return (
      'The object gets that namespace or name only after the patches. Select it as its ' +
      'manifest spells it.'
    )
  const matching = (...fields: string[]) =>
    objects.filter((object) => selects(without(target, ...fields), object))
  if (matching('namespace').length > 0) return 'Leave the namespace out of the target.'
  const names = matching('name', 'namespace').map(({ metadata }) => metadata.name)
  const meant = nearestName(textAt(target, 'name') ?? '', names)
  if (meant) return `Did you mean ${meant}?`
  const [namesake] = at(target, 'name') ? matching('group', 'version', 'kind') : []
  return namesake
    ? `Did you mean the ${namesake.kind} of that name, in ${namesake.apiVersion}?`
    : 'Correct the target, or remove the patch.'
}

function findingsOf(state: ClusterState, pair: ApplierPair): SubjectFinding[] {
  const { base, head } = pair
  if (!head) return []
  const former = groupBy(base ? patchesOf(base) : [], keyOf)
  const idle = patchesOf(head).filter(
    (patch) =>
      !state.workspace.vault.hasTokens(patch.target) &&
      !maySelectAnything(head, patch) &&
      isBroughtAbout(state, pair, patch, former.get(keyOf(patch)) ?? []) &&
      !isBlanket(state, head, patch),
  )
  return idle.map((patch) => {
    const target = entriesOf(mapAt(patch.target)).map(([field, value]) => `${field}: ${value}`)
    const message = `The patch for { ${target.join(', ')} } selects no object, so it changes nothing.`
    const place = whereIs(head)
    return warning('patch-matches-nothing', message, {
      ...place,
      source: lineOf(head, patch) ?? place.source,
      remedy: remedyFor(head, patch),
    })
  })
}

export const patchMatchesNothing: Check = {
  run(state) {
    const pairs = state.affected.filter((pair) => isJudgeable(state, pair))
    // A base that many Kustomizations share is reported once.
    return uniqueBy(
      pairs.flatMap((pair) => findingsOf(state, pair)),
      ({ source, message }) => [source?.file, source?.line, message].join(),
    )
  },
}

/** The comments that tell Flux's image automation which lines to keep up to date. */
import type { Need } from '../appliers/kind.ts'
import type { SubjectFinding } from '../compare/entry.ts'
import { readableText } from '../files/readable-text.ts'
import { isWithin, isYamlPath, joinInside } from '../files/tree.ts'
import { type Applier, placeOf } from '../fleet/applier.ts'
import { needsToDecide } from '../fleet/presence.ts'
import { type ClusterState, objectsIn } from '../fleet/state.ts'
import { groupBy, uniqueBy } from '../lib/collections.ts'
import { nearestName } from '../lib/nearest-name.ts'
import { bothSides, type Side } from '../lib/sides.ts'
import { isSuspended } from '../manifest/flux.ts'
import { isEqual, textAt } from '../manifest/json.ts'
import { idOf, isKind, type KubeObject, keyOf, type ObjectRef, refOf } from '../manifest/object.ts'
import { IMAGE_GROUP } from '../manifest/references.ts'
import { type Finding, warning } from '../plan/finding.ts'
import { splitImage } from '../plan/image-name.ts'
import type { Target } from '../targets/target.ts'
import type { Check } from './check.ts'
import { removalsIn } from './edits.ts'
import { allowsTag, prefersTag } from './image-policy.ts'

const MARKER = /#\s*\{\s*"\$imagepolicy"\s*:\s*"([^":]+):([^":]+)(?::(\w+))?"/

interface ImageMarker {
  applier: Applier
  file: string
  line: number
  policy: ObjectRef
  /** `tag`, `name` or `digest`, or empty for a whole image. */
  field: string
  /** Undefined where the line holds no tag. */
  tag: string | undefined
}

interface MarkerEdit {
  marker: ImageMarker
  /** The base's markers of that file, policy and field. */
  former: ImageMarker[]
}

function markersIn(state: ClusterState, side: Side, file: string, applier: Applier): ImageMarker[] {
  const text = readableText(state.workspace.revisions.trees[side].files.get(file))
  return (text.includes('$imagepolicy') ? text.split('\n') : []).flatMap((row, index) => {
    const match = MARKER.exec(row)
    const written = row.slice(0, match?.index).trim()
    if (!match || written.includes('#') || written === '') return []
    const [, namespace, name = '', field = ''] = match
    const value = written.split(/\s/).at(-1)?.replace(/["']/g, '') ?? ''
    const version = { tag: value, '': splitImage(value).version }[field]
    const policy = { group: IMAGE_GROUP, kind: 'ImagePolicy', namespace, name }
    return {
      applier,
      file,
      line: index + 1,
      policy,
      field,
      tag: version?.split('@')[0] || undefined,
    }
  })
}

const removedPolicies = (state: ClusterState): Set<string> =>
  new Set(
    objectsIn(removalsIn(state))
      .filter((object) => isKind(object, IMAGE_GROUP, 'ImagePolicy'))
      .map((object) => keyOf(refOf(object))),
  )

/** The markers that are new, that stand beside an edited tag, or whose policy is removed. */
function markerEdits(state: ClusterState): MarkerEdit[] {
  const changed = new Set(state.workspace.revisions.changedPaths)
  const removed = removedPolicies(state)
  const read = (removed.size > 0 ? [...state.appliers.values()] : state.affected).flatMap(
    ({ head }) =>
      head?.inputs.files.map(({ file }) => ({ applier: head, path: file.repoPath ?? '' })) ?? [],
  )
  const labelOf = ({ policy, field }: ImageMarker): string => `${keyOf(policy)} ${field}`
  return uniqueBy(read, ({ path }) => path)
    .filter(({ path }) => isYamlPath(path) && (removed.size > 0 || changed.has(path)))
    .flatMap(({ applier, path }) => {
      const { base, head } = bothSides((side) => markersIn(state, side, path, applier))
      const formers = groupBy(base, labelOf)
      return head.map((marker) => ({ marker, former: formers.get(labelOf(marker)) ?? [] }))
    })
    .filter(
      ({ marker, former }) =>
        removed.has(keyOf(marker.policy)) || !former.some(({ tag }) => tag === marker.tag),
    )
}

function objectsOfKind(state: ClusterState, kind: string, namespace?: string): KubeObject[] {
  const presence = state.find('head', undefined, { group: IMAGE_GROUP, kind, namespace })
  return presence.is === 'present' ? objectsIn(presence.owners) : []
}

/** Without such an automation the marker may be meant for another cluster. */
function automationsOver(state: ClusterState, { file }: ImageMarker): KubeObject[] {
  return objectsOfKind(state, 'ImageUpdateAutomation').filter(
    (automation) =>
      !isSuspended(automation) &&
      isWithin(file, joinInside(textAt(automation, 'spec', 'update', 'path') ?? '')),
  )
}

const placeOfMarker = ({ applier, file, line }: ImageMarker) => ({
  ...placeOf(applier),
  source: { file, line },
})

function unknownPolicy(state: ClusterState, marker: ImageMarker): Finding {
  const { namespace, name } = marker.policy
  const policies = objectsOfKind(state, 'ImagePolicy').map(refOf)
  const spelled = policies.map((policy) => `${policy.namespace}:${policy.name}`)
  const meant =
    spelled.find((each) => each.endsWith(`:${name}`)) ??
    nearestName(`${namespace}:${name}`, spelled)
  const message =
    `The $imagepolicy marker names ${idOf(marker.policy)}, which nothing in Git makes. Unless ` +
    'the cluster has it, this line is never updated.'
  const remedy = meant ? `Did you mean ${meant}?` : 'Correct the name, or declare the ImagePolicy.'
  return warning('unknown-reference', message, { ...placeOfMarker(marker), remedy })
}

/** The base's tag is the one that the policy chose, so the automation goes back to that. */
function isUndone(
  state: ClusterState,
  policy: KubeObject,
  { marker, former }: MarkerEdit,
): boolean {
  const { tag } = marker
  const [before] = former.map((each) => each.tag)
  if (!tag || !before || state.workspace.vault.hasTokens(policy.spec) || tag.includes('$'))
    return false
  if (!allowsTag(policy, tag)) return true
  const [basePolicy] = state.owners('base', undefined, marker.policy)
  return isEqual(basePolicy?.object.spec, policy.spec) && prefersTag(policy, before, tag)
}

async function findingsOf(
  state: ClusterState,
  target: Target,
  edit: MarkerEdit,
): Promise<SubjectFinding[]> {
  const { marker, former } = edit
  const automations = automationsOver(state, marker)
  if (automations.length === 0) return []
  const presence = state.find('head', undefined, marker.policy)
  if (presence.is === 'absent') {
    const isRemoved = state.owners('base', undefined, marker.policy).length > 0
    const isMissing =
      isRemoved ||
      (former.length === 0 && !(await target.has?.(`${IMAGE_GROUP}/v1`, marker.policy)))
    return isMissing ? [unknownPolicy(state, marker)] : []
  }
  const [policy] = presence.is === 'present' ? objectsIn(presence.owners) : []
  // An automation reads only the policies of its own namespace.
  const automation = automations.map(refOf).find((ref) => ref.namespace === marker.policy.namespace)
  if (!policy || !automation || isSuspended(policy) || !isUndone(state, policy, edit)) return []
  const message =
    `${idOf(automation)} will overwrite the tag ${marker.tag} with the one that ` +
    `${idOf(marker.policy)} chooses.`
  const remedy = 'Narrow the policy to this tag, remove the marker, or suspend the automation.'
  return [warning('overwritten-by-automation', message, { ...placeOfMarker(marker), remedy })]
}

function needsOf(state: ClusterState, { marker }: MarkerEdit): Need[] {
  if (automationsOver(state, marker).length === 0) return [{ kind: 'ImageUpdateAutomation' }]
  const presence = state.find('head', undefined, marker.policy)
  return presence.is === 'absent' ? [{ kind: 'ImagePolicy' }] : needsToDecide(presence)
}

export const imageMarkers: Check = {
  needs: (state) => markerEdits(state).flatMap((edit) => needsOf(state, edit)),
  run: async (state, _, target) =>
    (await Promise.all(markerEdits(state).map((edit) => findingsOf(state, target, edit)))).flat(),
}

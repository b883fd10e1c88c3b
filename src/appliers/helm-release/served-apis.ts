import { objectsInFiles } from '../../files/definitions.ts'
import type { FileTree } from '../../files/tree.ts'
import { cached } from '../../lib/memo.ts'
import { SIDES, type Side, type Sides } from '../../lib/sides.ts'
import { HELM_GROUP, hasLabels, ownerLabels } from '../../manifest/flux.ts'
import { at, type Json, mapScalars, type Scalar, textAt, toJsonText } from '../../manifest/json.ts'
import { groupOf, isCrd, type KubeObject } from '../../manifest/object.ts'
import { Failure, type Finding, uncheckedFinding } from '../../plan/finding.ts'
import { PINNED } from '../../programs/pins.ts'
import type { Query, ServerFacts } from '../kind.ts'
import { type Capabilities, withApisOf } from './capabilities.ts'
import type { Release } from './inputs.ts'
import { isVersionLabel } from './policy.ts'
import type { ChartRendering, RenderedObject } from './render.ts'
import { keyOfRendered } from './upgrade.ts'

const CRD = 'CustomResourceDefinition'

export const groupsOf = (apis: readonly string[]): string[] => [
  ...new Set(apis.map((api) => api.split('/')[0] as string)),
]

const kindsByGroup = new WeakMap<FileTree, Map<string, string[]>>()

/** The kinds of a group that a tree's files hold, whichever cluster applies them. */
function kindsInFiles(tree: FileTree, group: string): string[] {
  return cached(
    cached(kindsByGroup, tree, () => new Map()),
    group,
    () => {
      const objects = objectsInFiles(tree, `${group}/`).filter(
        ({ apiVersion }) => groupOf(apiVersion) === group,
      )
      return [...new Set(objects.map(({ kind }) => kind))]
    },
  )
}

const kindsOf = ({ scope }: Release, group: string): string[] => [
  ...new Set(SIDES.flatMap((side) => kindsInFiles(scope.tools.revisions.trees[side], group))),
]

/**
 * Definitions that a chart renders only while their API is absent. Counting them would undo them.
 */
const conditional = new WeakSet<KubeObject>()

export function noteConditionalDefinitions({ objects, undecided }: ChartRendering): void {
  if (!undecided || undecided.otherwise instanceof Failure) return
  const anyway = new Set(undecided.otherwise.map(keyOfRendered))
  for (const each of objects)
    if (isCrd(each.object) && !anyway.has(keyOfRendered(each))) conditional.add(each.object)
}

/**
 * What the cluster serves at each revision, among the groups that the charts ask about. A
 * definition counts at its own revision. An object that Git applies at either one shows that its
 * API comes from elsewhere.
 */
export function capabilitiesOf(
  pair: Partial<Sides<Release>>,
  groups: readonly string[],
  server: ServerFacts,
): Sides<Capabilities> {
  const { kubernetesVersion = PINNED.kubernetes, apiVersions = [], isComplete = false } = server
  const definitionsAt = (side: Side): KubeObject[] => {
    const release = groups.length > 0 ? pair[side] : undefined
    const isAsked = (crd: KubeObject): boolean =>
      groups.includes(textAt(crd, 'spec', 'group') ?? '')
    // A new release is rendered before the definitions in its templates exist.
    const isOwn = (crd: KubeObject): boolean =>
      !pair.base && hasLabels(crd, ownerLabels((release as Release).object))
    return (
      release?.scope
        .list(CRD)
        .filter((crd) => isAsked(crd) && !conditional.has(crd) && !isOwn(crd)) ?? []
    )
  }
  const definitions = { base: definitionsAt('base'), head: definitionsAt('head') }
  const { definedKinds = [] } = withApisOf({ kubernetesVersion, apiVersions: [], isComplete }, [
    ...definitions.base,
    ...definitions.head,
  ])
  const isEvidence = (object: KubeObject): boolean =>
    groups.includes(groupOf(object.apiVersion)) &&
    !definedKinds.includes(`${groupOf(object.apiVersion)}/${object.kind}`) &&
    at(object, 'metadata', 'labels', `${HELM_GROUP}/name`) === undefined
  const objects = Object.values(isComplete ? {} : pair).flatMap((release) =>
    release
      ? groups
          .flatMap((group) => kindsOf(release, group))
          .flatMap((kind) => release.scope.list(kind))
      : [],
  )
  const known = withApisOf(
    { kubernetesVersion, apiVersions, isComplete, definedKinds },
    objects.filter(isEvidence),
  )
  return { base: withApisOf(known, definitions.base), head: withApisOf(known, definitions.head) }
}

/** Each value of each object by its place, without what is noise. */
function leavesOf(objects: readonly RenderedObject[] = []): Map<string, Scalar> {
  const leaves = new Map<string, Scalar>()
  for (const each of objects) {
    const key = keyOfRendered(each)
    mapScalars(each.object, (value, pointer): Json => {
      if (!isVersionLabel(pointer, each.object))
        leaves.set(`${key} ${toJsonText([...pointer])}`, value)
      return value
    })
  }
  return leaves
}

function changeBetween(
  base: readonly RenderedObject[] | undefined,
  head: readonly RenderedObject[] | undefined,
): string {
  const [before, after] = [leavesOf(base), leavesOf(head)]
  const places = [...new Set([...before.keys(), ...after.keys()])].filter(
    (place) => before.get(place) !== after.get(place),
  )
  return toJsonText(
    places.sort().map((place) => [place, before.get(place) ?? null, after.get(place) ?? null]),
  )
}

function objectsIf(
  rendering: ChartRendering | undefined,
  areServed: boolean,
): RenderedObject[] | Failure | undefined {
  const undecided = rendering?.undecided
  return undecided && undecided.areAssumedServed !== areServed
    ? undecided.otherwise
    : rendering?.objects
}

export interface Assumption {
  /** Both revisions under one answer. */
  objects: Partial<Sides<RenderedObject[]>>
  /** The undecided APIs, if the answer alters the change. */
  decisive?: string[]
}

/** Undecided APIs are taken to be absent, unless a chart does not render without them. */
export function assumeOneAnswer({ base, head }: Partial<Sides<ChartRendering>>): Assumption {
  const areServed = [base, head].some((each) => each?.undecided?.areAssumedServed)
  const chosen = (each: ChartRendering | undefined): RenderedObject[] | undefined => {
    const result = objectsIf(each, areServed)
    return result instanceof Failure ? each?.objects : result
  }
  const objects = { base: chosen(base), head: chosen(head) }
  if (!base?.undecided && !head?.undecided) return { objects }
  const [otherBase, otherHead] = [objectsIf(base, !areServed), objectsIf(head, !areServed)]
  // The base runs, so an answer under which it fails is not the real one.
  if (otherBase instanceof Failure) return { objects }
  const isAlike =
    !(otherHead instanceof Failure) &&
    changeBetween(objects.base, objects.head) === changeBetween(otherBase, otherHead)
  if (isAlike) return { objects }
  const asked = [...new Set([base, head].flatMap((each) => each?.undecided?.apis ?? []))]
  const rendered = [objects.base, objects.head, otherBase, otherHead].flatMap((each) =>
    Array.isArray(each) ? each : [],
  )
  const groups = new Set(rendered.map(({ object }) => groupOf(object.apiVersion)))
  const used = asked.filter((api) => groups.has(api.split('/')[0] as string))
  return { objects, decisive: used.length > 0 ? used : asked }
}

/** What in Git would decide these APIs. */
export function evidenceFor(apis: readonly string[], release: Release): Query[] {
  return groupsOf(apis).flatMap((group) =>
    [CRD, ...kindsOf(release, group)].map((kind) => ({ kind, mentions: group })),
  )
}

export function undecidedFinding(apis: readonly string[]): Finding {
  const what = apis.length > 0 ? apis.join(', ') : 'an API'
  const message = `Its chart asks whether the cluster serves ${what}. Git does not tell, and the answer alters this change.`
  return uncheckedFinding('unknown-api', message, {
    remedy: 'Name what the cluster serves with api-versions, or plan against the cluster.',
  })
}

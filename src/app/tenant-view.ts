// A tenant's plan is made through the whole fleet. This narrows it to what concerns the tenant.
import { failuresOf, latestOf } from '../fleet/applier.ts'
import { type FollowedState, sourcesWithRefs } from '../fleet/follow-refs.ts'
import { belongsToFleet } from '../fleet/tenant.ts'
import type { Revisions } from '../git/revisions.ts'
import { uniqueBy } from '../lib/collections.ts'
import { textAt } from '../manifest/json.ts'
import { idOf, refOf } from '../manifest/object.ts'
import type { DraftChange } from '../plan/draft.ts'
import { errorFinding, type Finding, uncheckedFinding } from '../plan/finding.ts'
import type { SourceLocation } from '../plan/plan.ts'
import {
  COPIES_ROOT,
  FLEET_DIRECTORY,
  isInFleet,
  isTenant,
} from '../roots/providers/fleet-mount.ts'
import type { FoundRoots } from '../roots/providers/provider.ts'
import { describeRef } from '../sources/followed-ref.ts'
import { repositoryOf, withoutCredentials } from '../sources/location.ts'

const COPIES_ROOT_ID = idOf(refOf(COPIES_ROOT))
const LISTED_SOURCES = 5
const MOUNTED_FILE = new RegExp(`\\${FLEET_DIRECTORY}/(\\S*[\\w/])`, 'g')

export const readsCheckout = (state: FollowedState): boolean =>
  state.following?.readsCheckout !== false

function nothingReadsCheckout(states: readonly FollowedState[], { git }: Revisions): Finding {
  const { url: origin } = git.origin
  const wordsOf = (address: string): string[] => repositoryOf(address).match(/[a-z0-9]+/g) ?? []
  const own = wordsOf(origin ?? '')
  // The words at the end of an address, which name the repository, count most.
  const likeness = (url: string): number =>
    own.reduce((sum, word, index) => sum + (wordsOf(url).includes(word) ? index + 1 : 0), 0)
  const sources = states.flatMap(sourcesWithRefs).map((source) => {
    const url = textAt(source, 'spec', 'url') ?? ''
    const line = `${idOf(refOf(source))} (${withoutCredentials(url)}, ${describeRef(source)})`
    return { url, line }
  })
  const nearest = uniqueBy(sources, ({ url }) => url)
    .sort((a, b) => likeness(b.url) - likeness(a.url))
    .slice(0, LISTED_SOURCES)
    .map(({ line }) => line)
  const repository = origin ? withoutCredentials(origin) : 'which has no remote named origin'
  const named = states.flatMap(({ cluster }) => (cluster.isNamed ? [cluster.path] : []))
  const place = named.length > 0 ? `the fleet's ${named.join(' or ')}` : 'the fleet'
  const list = nearest.length > 0 ? ` The nearest sources are ${nearest.join(', ')}.` : ''
  return errorFinding(
    'fleet-unknown',
    `Nothing in ${place} reads this repository, ${repository}.${list}`,
    {
      remedy:
        'If one of them holds it, say so with --source KIND/NAMESPACE/NAME=DIR, or for an artifact with --source oci://ADDRESS:TAG=DIR.',
    },
  )
}

/** The fault itself is the fleet's business, so only its consequence is reported. */
function doubtAbout({ cluster, appliers }: FollowedState): Finding[] {
  const hidesAppliers = [...appliers.values()]
    .map(latestOf)
    .some(
      (applier) =>
        failuresOf(applier).length > 0 &&
        applier.inputs.isLocal &&
        (!applier.parent || applier.outlook.mayNest()),
    )
  const message = `A part of the fleet's cluster ${cluster.path} does not build, so it is not known whether that cluster applies this repository.`
  const remedy = 'Have the fleet fixed, or name the other clusters with --path.'
  return hidesAppliers ? [uncheckedFinding('fleet-unreadable', message, { remedy })] : []
}

function isFaultOfFleet(finding: Finding, states: readonly FollowedState[]): boolean {
  const state = states.find(({ cluster }) => cluster.path === finding.cluster)
  if (!state) return false
  if (!readsCheckout(state)) return true
  const isTenants = [...state.appliers.values()]
    .map(latestOf)
    .some((each) => each.name === finding.kustomization && !belongsToFleet(each, state.workspace))
  return finding.code === 'existing-fault' && !isTenants
}

/** A live cluster's objects are in no repository, so they have no lines to point at. */
function located(
  location: SourceLocation | undefined,
  { fleet }: FoundRoots,
): SourceLocation | undefined {
  if (!location || !isInFleet(location.file)) return location
  const file = location.file.slice(FLEET_DIRECTORY.length + 1)
  return fleet && { file, line: location.line, inFleet: true }
}

/** Names the fleet's files in a text by their paths in the fleet. */
function withFleetPaths(text: string, { fleet }: FoundRoots): string {
  return text.replace(MOUNTED_FILE, fleet ? "the fleet's $1" : 'the live applier')
}

/** Outside a tenant's plan, this and `changeForTenant` alter nothing. */
export function findingsForTenant(
  findings: readonly Finding[],
  states: readonly FollowedState[],
  roots: FoundRoots,
): Finding[] {
  if (!isTenant(roots.revisions)) return [...findings]
  const others = states.filter((state) => state.cluster.selected && !readsCheckout(state))
  const doubts = others.flatMap(doubtAbout)
  const selected = roots.clusters.filter((cluster) => cluster.selected)
  if (others.length > 0 && others.length === selected.length)
    return [nothingReadsCheckout(others, roots.revisions), ...doubts]
  const kept = findings
    .filter((finding) => !isFaultOfFleet(finding, states))
    .map((finding) => ({
      ...finding,
      message: withFleetPaths(finding.message, roots),
      remedy: finding.remedy && withFleetPaths(finding.remedy, roots),
      source: located(finding.source, roots),
    }))
  return [...kept, ...doubts]
}

export function changeForTenant(change: DraftChange, roots: FoundRoots): DraftChange {
  if (!isTenant(roots.revisions)) return change
  return {
    ...change,
    // The root above a live cluster's appliers exists only in the plan.
    appliedBy: change.appliedBy?.filter((id) => id !== COPIES_ROOT_ID),
    source: located(change.source, roots),
    removedAt: located(change.removedAt, roots),
    fields: change.fields.map((field) => ({ ...field, source: located(field.source, roots) })),
  }
}

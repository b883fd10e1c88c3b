import type { Need } from '../appliers/kind.ts'
import { isWithin, joinInside } from '../files/tree.ts'
import { type Applier, latestOf } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { nearestName } from '../lib/nearest-name.ts'
import { nameOf } from '../plan/ids.ts'
import { UserError } from '../system/errors.ts'
import { pathInRepository } from './repository-path.ts'

// What a user's NAME means: `NAME`, `NAMESPACE/NAME`, `KIND/NAMESPACE/NAME` or a directory.

export const isRelease = ({ kind }: Applier): boolean => kind.placeField === 'release'

const appliersOf = ({ appliers }: ClusterState): Applier[] => [...appliers.values()].map(latestOf)

function hasName({ id, name }: Applier, typed: string): boolean {
  const isBareName = id !== name && !typed.includes('/') && nameOf(name) === typed
  return name === typed || id.toLowerCase() === typed.toLowerCase() || isBareName
}

/** Those whose own path the directory is, or else those that read a file in it. */
function inDirectory(appliers: readonly Applier[], directory: string): Applier[] {
  const holders = appliers.filter((applier) => !isRelease(applier))
  const exact = holders.filter(({ kind, inputs }) => {
    const { path, isForeign } = kind.describe(inputs)
    return kind.placeField !== undefined && !isForeign && joinInside(path) === directory
  })
  const readsThere = ({ inputs }: Applier): boolean =>
    inputs.files.some(({ file }) => file.repoPath && isWithin(file.repoPath, directory))
  return exact.length > 0 ? exact : appliers.filter(readsThere)
}

/** A Kustomization and its release often share a name. `prefersRelease` says which is meant. */
export function appliersNamed(
  states: readonly ClusterState[],
  typed: string,
  prefersRelease: boolean,
): Applier[] {
  const appliers = states.flatMap(appliersOf)
  const named = appliers.filter((applier) => hasName(applier, typed))
  const preferred = named.filter((applier) => isRelease(applier) === prefersRelease)
  if (named.length > 0) return preferred.length > 0 ? preferred : named

  const revisions = states[0]?.workspace.revisions
  const directory = revisions && pathInRepository(typed, revisions)
  if (directory === undefined) return []
  const isDeclaredThere = (applier: Applier): boolean =>
    isRelease(applier) && isWithin(applier.declaredAt()?.file ?? '/', directory)
  const releases = prefersRelease ? appliers.filter(isDeclaredThere) : []
  return releases.length > 0 ? releases : inDirectory(appliers, directory)
}

/** A release is known only once the Kustomization that holds it is built. */
export function needsOfName(typed: string): Need {
  return { kind: 'HelmRelease', name: nameOf(typed) }
}

/** Throws if a bare name is used in several namespaces. */
export function checkUnique(
  states: readonly ClusterState[],
  typed: string,
  found: Applier[],
): void {
  const names = new Set(found.filter((applier) => hasName(applier, typed)).map(({ name }) => name))
  if (names.size <= 1) return
  const choices = states[0]?.workspace.vault.display([...names].sort().join(', '))
  throw new UserError(`${typed} is not unique. Name one of ${choices}.`)
}

export function unknownName(states: readonly ClusterState[], typed: string): UserError {
  const shown = states.flatMap((state) =>
    appliersOf(state).map(({ name }) => state.workspace.vault.display(name)),
  )
  const bare = nameOf(typed.replace(/\/+$/, ''))
  const near = shown.map(nameOf).includes(bare) ? bare : nearestName(bare, shown.map(nameOf))
  const nearest = nearestName(typed, shown) ?? shown.find((name) => nameOf(name) === near)
  const advice = nearest ? `Did you mean ${nearest}?` : '"flux-plan list" shows the Kustomizations.'
  return new UserError(
    `There is no Kustomization ${typed}, no HelmRelease of that name, and no such directory that Flux reads. ${advice}`,
  )
}

import type { SubjectFinding } from '../compare/entry.ts'
import type { Applier } from '../fleet/applier.ts'
import { mentions } from '../fleet/mentions.ts'
import { isOpaque, needAll, unreadAppliers } from '../fleet/presence.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { isDefined, uniqueBy } from '../lib/collections.ts'
import type { FieldPath } from '../manifest/field-path.ts'
import { isEqual } from '../manifest/json.ts'
import { definedKind, groupKindOf, isBuiltInGroup, servedVersions } from '../manifest/kinds.ts'
import { makesNamespace } from '../manifest/makers.ts'
import { groupOf, idOf, isCrd, type KubeObject, namespaceOf, refOf } from '../manifest/object.ts'
import { errorFinding, warning } from '../plan/finding.ts'
import type { Target } from '../targets/target.ts'
import type { Check } from './check.ts'
import { editsIn } from './edits.ts'
import { placedAt } from './place.ts'
import { existsAtBase } from './undeclared-namespace.ts'
import { isStuckBehind } from './waiting.ts'

/**
 * An object that cannot pass its dry-run until something comes that itself waits for that dry-run.
 */
interface Deadlock {
  user: Declared
  bringer: Applier
  what: string
  path: FieldPath
  /** Any other applier that brings or uses the missing thing has this word in its files. */
  word: string
  isInCluster(target: Target): Promise<boolean | undefined> | undefined
}

/** Helm applies a whole manifest in one step, with no dry-run and no stage for definitions. */
const appliesAtOnce = ({ policy }: Applier): boolean => policy.apply.stageOf === undefined

/** A release creates its namespace when it is installed, and not when its parent applies it. */
function bringerOf(state: ClusterState, { applier, object }: Declared): Applier {
  const own = [...state.appliers.values()].find(
    ({ head }) => head?.parent?.key === applier.key && head.id === idOf(refOf(object)),
  )
  return own?.head ?? applier
}

/**
 * Helm looks up the kind of every object of a manifest before it applies any. Hooks and `crds/` are
 * not part of the manifest.
 */
function isInSameManifest(definition: Declared, user: Declared): boolean {
  const { applier, applied } = definition
  const isBundled =
    applier.policy.prune.whyKept(applied, 'removed', undefined) === 'helm-crd-policy'
  return applier === user.applier && !isBundled && !applied.hook && !user.applied.hook
}

/**
 * Flux applies definitions and Namespaces first, so those of the Kustomization itself come in time.
 */
function blockedBringer(
  state: ClusterState,
  user: Declared,
  providers: readonly Declared[],
): Applier | undefined {
  if (appliesAtOnce(user.applier))
    return providers.every((each) => isInSameManifest(each, user)) ? user.applier : undefined
  const bringers = providers.map((provider) => bringerOf(state, provider))
  const isBlocked = (bringer: Applier, index: number): boolean => {
    const bringsIt = (mixed: Applier): boolean =>
      state
        .objectsOf(mixed)
        .some(
          ({ object }) =>
            isEqual(object.spec, providers[index]?.object.spec) &&
            object.metadata.name === providers[index]?.object.metadata.name,
        )
    return bringer.key !== user.applier.key && isStuckBehind(state, bringer, user.applier, bringsIt)
  }
  return bringers.every(isBlocked) ? bringers[0] : undefined
}

function onDefinition(state: ClusterState, user: Declared): Deadlock | undefined {
  const { applier, object } = user
  if (isBuiltInGroup(groupOf(object.apiVersion))) return undefined
  const serves = (each: KubeObject): boolean =>
    isCrd(each) &&
    definedKind(each) === groupKindOf(object) &&
    servedVersions(each).includes(object.apiVersion)
  const definition = state.definitions('head', applier.destination).of(object)
  if (!definition || state.definitions('base', applier.destination).serves(object)) return undefined
  const isUsed = state
    .landingOn('base', applier.destination)
    .some(
      (each) => each.object.kind === object.kind && each.object.apiVersion === object.apiVersion,
    )
  // Flux's own kinds are there from the bootstrap on.
  if (isUsed || /\.fluxcd\.io\/|^fluxcd\./.test(object.apiVersion)) return undefined
  const bringer = blockedBringer(
    state,
    user,
    state.landingOn('head', applier.destination).filter((each) => serves(each.object)),
  )
  return (
    bringer && {
      user,
      bringer,
      what: `The definition of ${object.kind} in ${object.apiVersion}`,
      path: ['kind'],
      word: groupOf(object.apiVersion),
      isInCluster: async (target) => {
        const hasDefinition = await target.has?.(definition.apiVersion, refOf(definition))
        // If the base has the definition too, the live copy may still lack the new version.
        return hasDefinition && state.definitions('base', applier.destination).of(object)
          ? undefined
          : hasDefinition
      },
    }
  )
}

function onNamespace(state: ClusterState, user: Declared): Deadlock | undefined {
  const { destination } = user.applier
  const name = namespaceOf(user.object)
  if (!name || existsAtBase(state, destination, name)) return undefined
  const providers = state
    .landingOn('head', destination)
    .filter(({ object }) => makesNamespace(object, name))
  const bringer = blockedBringer(state, user, providers)
  const ref = { group: '', kind: 'Namespace', namespace: undefined, name }
  return (
    bringer && {
      user,
      bringer,
      what: `The namespace ${name}`,
      path: ['metadata', 'namespace'],
      word: name,
      isInCluster: (target) => target.has?.('v1', ref),
    }
  )
}

function deadlocksIn(state: ClusterState): Deadlock[] {
  const users = editsIn(state)
    .filter(({ base, head }) => base?.object.apiVersion !== head.object.apiVersion)
    .map(({ head }) => head)
  const byKind = uniqueBy(users, ({ applier, object }) =>
    [applier.key, object.apiVersion, object.kind].join(),
  )
  const byNamespace = uniqueBy(
    users.filter(({ applier }) => !appliesAtOnce(applier)),
    ({ applier, object }) => [applier.key, namespaceOf(object)].join(),
  )
  return [
    ...byKind.map((user) => onDefinition(state, user)),
    ...byNamespace.map((user) => onNamespace(state, user)),
  ].filter(isDefined)
}

async function findingOf(
  state: ClusterState,
  target: Target,
  deadlock: Deadlock,
): Promise<SubjectFinding[]> {
  const { user, bringer, what, path } = deadlock
  const isInCluster =
    user.applier.destination === undefined ? await deadlock.isInCluster(target) : undefined
  if (isInCluster) return []
  const [circle, remedy] = appliesAtOnce(user.applier)
    ? [
        `${what} is a template of the same release, and Helm looks up every kind before it ` +
          'applies anything.',
        `Add this ${user.object.kind} in a later change, or move the definition to crds/.`,
      ]
    : [
        `${what} comes only with ${bringer.id}, which waits for ${user.applier.id}, and that ` +
          'fails on this object.',
        `Move this ${user.object.kind} to a Kustomization that nothing waits for, or add it ` +
          'in a later change.',
      ]
  const finding =
    isInCluster === false
      ? errorFinding('deadlock', `${circle} Neither is ever applied.`, { remedy })
      : warning(
          'deadlock',
          `${circle} Unless the cluster has it already, neither is ever applied.`,
          { remedy },
        )
  return [placedAt(state, user, finding, path)]
}

export const deadlock: Check = {
  needs: (state) =>
    deadlocksIn(state).flatMap(({ user, word }) =>
      needAll(
        unreadAppliers(state, user.applier.destination).filter(
          (applier) => !isOpaque(applier) && mentions(applier, word),
        ),
      ),
    ),
  foresee: async (state, target) =>
    (await Promise.all(deadlocksIn(state).map((each) => findingOf(state, target, each)))).flat(),
}

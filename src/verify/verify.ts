import type { Comparison } from '../compare/compare.ts'
import { type Applier, latestOf, placeOf } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { Ancestry } from '../git/ancestry.ts'
import { isDefined, sortBy } from '../lib/collections.ts'
import type { Json } from '../manifest/json.ts'
import { errorFinding, type Finding, uncheckedFinding, warning } from '../plan/finding.ts'
import type { Change, Plan, SourceLocation, Verification } from '../plan/plan.ts'
import { countStates } from '../plan/verification.ts'
import { Masker } from '../secrets/masker.ts'
import { withFindings } from '../secrets/own-errors.ts'
import type { Targets } from '../targets/target.ts'
import type { ApplierState, WatchContext } from './applier-state.ts'
import { Expectations, isInOwnCluster } from './expectations.ts'
import { namesObject } from './messages.ts'
import { ObjectChecker } from './objects.ts'
import { ClusterWatch, watchClusters } from './watch.ts'

export interface VerifySettings {
  /** Gives new connections each time. */
  openTargets(): Targets
  planAfterHead: WatchContext['planAfterHead']
  waitSeconds: number
  ignoreRules: readonly Json[]
  progress(message: string): void
}

/** The line that is likely to blame: of a foreseen error, of the named object, or of any edit. */
function lineToBlame(plan: Plan, cluster: string, id: string, evidence: string) {
  const changes = plan.changes.filter((change) => change.cluster === cluster)
  const applied = changes.filter(({ appliedBy }) => appliedBy?.at(-1) === id)
  const named = applied.filter((change) => namesObject(evidence, change.id))
  const own = changes.filter((change) => change.id === id)
  const foreseen = [...plan.errors, ...plan.warnings].filter(
    (problem) =>
      problem.cluster === cluster &&
      (problem.id ? namesObject(evidence, problem.id) : id.endsWith(`/${problem.kustomization}`)),
  )
  const editedLines = ({ fields }: Change): (SourceLocation | undefined)[] =>
    sortBy(fields, ({ path }) => String(!evidence.includes(path))).map(({ source }) => source)
  const objectLine = ({ removedAt, source }: Change) => removedAt ?? source
  return [
    ...foreseen.filter((problem) => plan.errors.includes(problem)).map(({ source }) => source),
    ...named.flatMap(editedLines),
    ...foreseen.filter((problem) => problem.id).map(({ source }) => source),
    ...own.flatMap(editedLines),
    ...named.map(objectLine),
    ...applied.flatMap(editedLines),
    ...[...own, ...applied].map(objectLine),
  ].find(isDefined)
}

function toVerifications(plan: Plan, watch: ClusterWatch): Verification[] {
  const { cluster, workspace } = watch.context.expected.state
  const masker = new Masker(workspace.vault)
  const toVerification = (applier: Applier, found: ApplierState): Verification => {
    const { state, evidence = '' } = found
    const lost = state === 'pending' && watch.lostConnection ? ` ${watch.lostConnection}` : ''
    // The masker takes a message in the form of a finding.
    const unmasked = warning('not-ready', found.message + lost, { id: applier.id })
    const { id = '', message = '' } = masker.problems([unmasked]).warnings[0] ?? {}
    const isFault = state === 'failed' || state === 'differs'
    const source = isFault ? lineToBlame(plan, cluster.path, id, evidence) : undefined
    return { cluster: cluster.path, id, state, message, source }
  }
  const all = [...(watch.states ?? [])].map(([pair, each]) => toVerification(latestOf(pair), each))
  return sortBy(all, ({ id }) => id)
}

/** What keeps a cluster, or a part of it, from being verified. */
function gapsOf({ context: { expected }, states, lostConnection }: ClusterWatch): Finding[] {
  const { cluster, workspace } = expected.state
  const outOfReach = expected.affected
    .map(latestOf)
    .filter((applier) => !isInOwnCluster(applier))
    .map((applier) => {
      const message = applier.home
        ? 'It is an object of a remote cluster, so it was not verified.'
        : 'Flux does not apply it, so it was not verified.'
      const kustomization = workspace.vault.display(placeOf(applier).kustomization)
      return uncheckedFinding('remote-cluster', message, { kustomization })
    })
  const unreachable =
    !states && lostConnection ? [errorFinding('cluster-unreachable', lostConnection)] : []
  return [...outOfReach, ...unreachable].map((finding) => ({ ...finding, cluster: cluster.path }))
}

function progressOf(watches: readonly ClusterWatch[]): string {
  const states = watches.flatMap((watch) => [...(watch.states ?? [])])
  const [awaited] = states.find(([, { state }]) => state === 'pending') ?? []
  const name =
    awaited && watches[0]?.context.expected.state.workspace.vault.display(latestOf(awaited).name)
  const counts = countStates(states.map(([, state]) => state))
  const lost = watches.find(({ lostConnection }) => lostConnection)?.lostConnection
  return lost ? `Trying again. ${lost}` : `Waiting for ${name ?? 'Flux'}: ${counts}`
}

/** Watches the clusters that a plan on Git affects, and adds to the plan what Flux made of it. */
export async function verifyPlan(
  plan: Plan,
  compared: readonly { state: ClusterState; comparison?: Comparison | undefined }[],
  { openTargets, planAfterHead, waitSeconds, ignoreRules, progress }: VerifySettings,
): Promise<Plan> {
  const unmatched: Finding[] = []
  const watches = compared.flatMap(({ state, comparison }) => {
    const { cluster, workspace } = state
    const isReached = plan.clusters.find(({ path }) => path === cluster.path)?.reached ?? true
    if (!comparison || !isReached) return []
    const later = plan.changes.filter((change) => change.later && change.cluster === cluster.path)
    const unreleased = new Set(
      later.flatMap(({ id, appliedBy = [] }) => [id, ...appliedBy.slice(-1)]),
    )
    const { git, commits } = workspace.revisions
    const declared = [...state.landingOn('base', undefined), ...state.landingOn('head', undefined)]
    const context = {
      expected: new Expectations(state, comparison, unreleased),
      checker: new ObjectChecker(workspace.vault, ignoreRules, declared),
      ancestry: new Ancestry(git, commits, workspace.offline),
      planAfterHead,
    }
    const connect = async () => {
      const { target, findings } = await openTargets().open(cluster)
      if (target.liveApi) return target.liveApi
      const message =
        'No context of the kubeconfig runs the Flux of this cluster, so it was not verified.'
      const remedy = `Name one with --context ${cluster.path}=NAME.`
      const finding = errorFinding('cluster-unmatched', message, { remedy, cluster: cluster.path })
      unmatched.push({ ...finding, level: findings[0]?.level ?? 'errors' })
      return undefined
    }
    return [new ClusterWatch(context, connect)]
  })
  await watchClusters(watches, waitSeconds, () => progress(progressOf(watches)))
  return {
    ...withFindings(plan, [...unmatched, ...watches.flatMap(gapsOf)]),
    verification: watches.flatMap((watch) => toVerifications(plan, watch)),
  }
}

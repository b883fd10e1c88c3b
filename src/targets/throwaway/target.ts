import type { ThrowawayApi } from '../../cluster/throwaway.ts'
import { type ClusterState, objectsIn } from '../../fleet/state.ts'
import { isDefined } from '../../lib/collections.ts'
import { isEqual, type Json } from '../../manifest/json.ts'
import { isCrd, isNamespace, type KubeObject, namespaceOf } from '../../manifest/object.ts'
import { asExistingFault, type Finding } from '../../plan/finding.ts'
import { dryRun } from '../dry-run/apply.ts'
import { notValidated, withCaveat } from '../dry-run/caveats.ts'
import { PendingObjects } from '../dry-run/pending-objects.ts'
import { asSent } from '../dry-run/release.ts'
import { NOTHING_LIVE } from '../dry-run/variables.ts'
import { diffBuilds, GIT_TARGET, judgeByGit } from '../git.ts'
import { type ApplyResult, isRefused, type ObjectPair, type Target } from '../target.ts'
import { definitionsFor, type GivenDefinitions } from './definitions.ts'
import { Seeder } from './seed.ts'

const isFirstStage = ({ head }: ObjectPair): boolean =>
  isCrd(head.object) || isNamespace(head.object)

/** The server's verdict, corrected for what seeding could not or would not reproduce. */
function corrected(
  objects: ObjectPair,
  verdict: ApplyResult,
  wasSeeded: boolean,
  pending: PendingObjects,
  state: ClusterState,
): ApplyResult {
  const { all, vault } = state.workspace
  const { base, head } = objects
  const byGit = judgeByGit(objects)
  const { findings = [] } = verdict
  if (!byGit.action && !pending.redefines(head.object) && !all) {
    // It presumably runs in the real cluster, which may differ from this one.
    return {
      ...byGit,
      findings: findings.filter(({ level }) => level === 'errors').map(asExistingFault),
    }
  }
  const isGuess = (value: Json | undefined): boolean =>
    vault.entriesIn(value).some((hidden) => hidden.template && hidden.value === undefined)
  const isImmutable = verdict.recreates || findings.some(({ code }) => code === 'immutable-field')
  if (
    isImmutable &&
    byGit.fields?.every(({ before, after }) => isGuess(before) !== isGuess(after))
  ) {
    const because = 'an immutable field changes to or from a variable whose value is unknown'
    return withCaveat(byGit, notValidated(because, 'Pass a non-secret value with --var'))
  }
  if (isRefused(verdict)) return verdict
  if (base && head.object.kind === 'Pod' && !head.applied.hook) {
    const because = 'no Pod is ever stored, and most fields of an existing one are immutable'
    return withCaveat(byGit, notValidated(because, 'Use the cluster target'))
  }
  if (!wasSeeded || isCrd(head.object)) return { ...byGit, findings }
  const fields = verdict.fields?.filter(({ cause }) => cause === 'change') ?? []
  if (fields.length === 0 && !verdict.recreates) return { untouched: verdict.untouched, findings }
  return { ...verdict, fields, cause: 'change' }
}

/** Seeds an empty cluster with the base, stage by stage, and asks it about the head as a live one is asked. */
async function seedAndAsk(
  api: ThrowawayApi,
  all: readonly ObjectPair[],
  state: ClusterState,
  given: GivenDefinitions,
): Promise<Map<ObjectPair, ApplyResult>> {
  const { vault } = state.workspace
  const destination = all[0]?.head.applier.destination
  const seeder = new Seeder(api, vault)
  const pending = new PendingObjects(state, destination)
  const server = {
    api,
    read: api.get.bind(api),
    vault,
    pending,
    isOwnCluster: false,
    isSeeded: true,
  }
  const seeded = new Set<ObjectPair>()
  const verdicts = new Map<ObjectPair, ApplyResult>(all.map((objects) => [objects, {}]))
  const seed = async (objects: ObjectPair): Promise<void> => {
    const { base, head } = objects
    if (!base || diffBuilds(base.object, head.object).length === 0) return
    const { object } = asSent(objects).base ?? base
    if (await seeder.store(object, head.applier.policy.apply.fieldManager)) seeded.add(objects)
  }
  const ask = async (objects: ObjectPair): Promise<void> => {
    const verdict = await dryRun(server, objects, NOTHING_LIVE)
    verdicts.set(objects, corrected(objects, verdict, seeded.has(objects), pending, state))
  }
  const declared = objectsIn(state.landingOn('head', destination)).filter(isNamespace)
  const storeNamespace = async (name: string): Promise<boolean> => {
    const bare: KubeObject = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } }
    return (
      (await seeder.store(declared.find(({ metadata }) => metadata.name === name) ?? bare)) ||
      seeder.store(bare)
    )
  }
  const [first, rest] = [all.filter(isFirstStage), all.filter((objects) => !isFirstStage(objects))]
  const definitions = definitionsFor(all, state, given)
  const namespaces = new Set(all.map(({ head }) => namespaceOf(head.object)).filter(isDefined))

  await Promise.all(first.map(seed))
  await Promise.all(first.map(ask))
  await Promise.all([
    seeder.define(definitions.map(({ base }) => base).filter(isDefined)),
    ...[...namespaces].map(storeNamespace),
  ])
  await Promise.all(rest.map(seed))
  await seeder.define(
    definitions.filter(({ base, head }) => !isEqual(base?.spec, head.spec)).map(({ head }) => head),
  )
  await Promise.all(rest.map(ask))
  return verdicts
}

/** Starts a cluster for each destination that changes, and removes it again. Deletions follow from Git. */
export function throwawayTarget(
  name: 'sandbox' | 'kind',
  start: () => Promise<ThrowawayApi>,
  given: GivenDefinitions,
): Target {
  let findings: readonly Finding[] = []
  return {
    ...GIT_TARGET,
    name,
    findings: () => findings,
    async apply(all, state) {
      const isChanged = (objects: ObjectPair): boolean =>
        state.workspace.all || judgeByGit(objects).action !== undefined
      if (!all.some(isChanged)) return all.map(judgeByGit)
      const asked = all.filter((objects) => !isFirstStage(objects) || isChanged(objects))
      const api = await start()
      findings = api.findings
      const verdicts = await seedAndAsk(api, asked, state, given).finally(() => api.remove())
      return all.map((objects) => verdicts.get(objects) ?? judgeByGit(objects))
    },
  }
}

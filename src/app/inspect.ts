import type { Need } from '../appliers/kind.ts'
import { healthFindings } from '../checks/health.ts'
import { nearbySecretsIn } from '../compare/nearby-secrets.ts'
import {
  type Applier,
  type ApplierPair,
  hasFailed,
  latestOf,
  locateApplied,
  placeOf,
  renderedBy,
} from '../fleet/applier.ts'
import { expandCluster } from '../fleet/expand.ts'
import type { ClusterState } from '../fleet/state.ts'
import { toSource } from '../kustomize/locate-object.ts'
import { sortBy } from '../lib/collections.ts'
import { idOf, refOf } from '../manifest/object.ts'
import type { Finding } from '../plan/finding.ts'
import type {
  BuiltManifest,
  Inspection,
  ListedCluster,
  ListedKustomization,
} from '../plan/inspection.ts'
import { findClusters } from '../roots/clusters.ts'
import { Masker } from '../secrets/masker.ts'
import { UserError } from '../system/errors.ts'
import { createWorkspace, type Run } from './settings.ts'

async function expandAll(
  run: Run,
  needsOf?: (state: ClusterState) => Need[],
): Promise<{ states: ClusterState[]; findings: Finding[] }> {
  const workspace = createWorkspace(run)
  const { clusters, findings } = findClusters(run.revisions, run.options.path, run.options.source)
  const selected = clusters.filter((cluster) => cluster.selected)
  const states = await Promise.all(
    selected.map((cluster) => expandCluster(cluster, workspace, {}, needsOf)),
  )
  return {
    states,
    findings: [
      ...findings,
      ...selected.flatMap((cluster) => cluster.findings),
      ...workspace.builder.kustomize.warnings,
    ],
  }
}

/** A release is followed, but neither listed nor printed. */
const listedIn = ({ appliers }: ClusterState): ApplierPair[] =>
  [...appliers.values()].filter((pair) => latestOf(pair).kind.placeField !== 'release')

function findingsOf(applier: Applier): Finding[] {
  const { failures = [], findings = [], unread = [] } = applier.result ?? {}
  const refusals = renderedBy(applier).flatMap((applied) => {
    const place = {
      id: idOf(refOf(applied.object)),
      source: applied.refusal && toSource(locateApplied(applier, applied)),
    }
    return applied.refusal ? [{ ...applied.refusal, ...place }] : []
  })
  return [...(failures.length > 0 ? failures : unread), ...findings, ...refusals]
}

/** What the named Kustomizations, or all, build at the head. */
export async function buildManifests(
  run: Run,
  names: readonly string[],
): Promise<Inspection<BuiltManifest>> {
  const chosenIn = (state: ClusterState): Applier[] =>
    listedIn(state).flatMap(({ head }) =>
      head && (names.length === 0 || names.includes(head.name)) ? [head] : [],
    )
  // A child is rendered too: a value in its spec may turn out to be a Secret's, and is then hidden as in a plan.
  const needsOf = (state: ClusterState): Need[] => {
    const chosen = new Set(chosenIn(state).map(({ key }) => key))
    const children = [...state.appliers.values()].filter(
      ({ head }) => head?.parent && chosen.has(head.parent.key),
    )
    return [...chosen, ...children.map(({ key }) => key)].map((applier) => ({ applier }))
  }
  const { states, findings } = await expandAll(
    { ...run, options: { ...run.options, all: names.length === 0 } },
    needsOf,
  )
  const unknown = names.find(
    (name) => !states.flatMap(chosenIn).some((applier) => applier.name === name),
  )
  if (unknown)
    throw new UserError(
      `There is no Kustomization ${unknown}. Give it as NAMESPACE/NAME; "flux-plan list" shows them all.`,
    )

  const masker = new Masker(run.vault)
  const items = states.flatMap((state) => {
    const nearbySecrets = nearbySecretsIn(state)
    return sortBy(chosenIn(state), ({ name }) => name).flatMap((applier) => {
      const place = {
        cluster: state.cluster.path,
        kustomization: run.vault.display(placeOf(applier).kustomization),
      }
      findings.push(...findingsOf(applier).map((finding) => ({ ...finding, ...place })))
      const objects = hasFailed(applier) ? [] : renderedBy(applier).map(({ object }) => object)
      return objects.map((object) => ({
        ...place,
        ...masker.manifest(object, nearbySecrets([applier], refOf(object))),
      }))
    })
  })
  return { items, ...masker.problems(findings) }
}

/** The clusters, their Kustomizations and sources, and why each is affected. */
export async function listFleet(run: Run): Promise<Inspection<ListedCluster>> {
  const { states, findings } = await expandAll(run)
  const show = (text: string): string => run.vault.display(text)
  const describe = (state: ClusterState, pair: ApplierPair): ListedKustomization => {
    const { name, kind, inputs, destination } = latestOf(pair)
    const { path, source, isForeign = false } = kind.describe(inputs)
    const releases = state.affected
      .map(latestOf)
      .filter((each) => each.parent?.key === pair.key && each.kind.placeField === 'release')
    const ofReleases = releases.map(
      ({ object }) => `the chart or values of HelmRelease ${object.metadata.name} changed`,
    )
    const reasons = pair.reasons.length > 0 ? pair.reasons : ofReleases
    return {
      name: show(name),
      path: show(path),
      source: source && show(source),
      foreign: isForeign,
      destination: destination && show(destination),
      affected: reasons.length > 0,
      reasons: reasons.map(show),
    }
  }
  const items = states.map((state) => ({
    path: state.cluster.path,
    affected: state.affected.length > 0,
    kustomizations: sortBy(
      listedIn(state).map((pair) => describe(state, pair)),
      ({ name }) => name,
    ),
  }))
  const health = states.flatMap(healthFindings).filter(({ release }) => release === undefined)
  return { items, ...new Masker(run.vault).problems([...findings, ...health]) }
}

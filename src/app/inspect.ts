import { healthFindings } from '../checks/build-failures.ts'
import { locateBuilt, objectsOf, type Unit, type Workspace } from '../fleet/applier.ts'
import { ClusterTree, type UnitPair } from '../fleet/expand.ts'
import { findClusters } from '../fleet/roots/clusters.ts'
import { gapFindings } from '../fleet/visit.ts'
import { toSource } from '../kustomize/locate-object.ts'
import { sortBy } from '../lib/collections.ts'
import { sourceRefOf } from '../manifest/flux.ts'
import { textAt } from '../manifest/json.ts'
import { idOf, refOf } from '../manifest/object.ts'
import type { Finding } from '../plan/finding.ts'
import type { BuiltManifest, Inspection, ListedCluster, ListedKustomization } from '../plan/inspection.ts'
import { Masker } from '../secrets/masker.ts'
import { UserError } from '../system/errors.ts'
import { createWorkspace, type Run } from './settings.ts'

async function discover(run: Run): Promise<{ trees: ClusterTree[]; findings: Finding[]; workspace: Workspace }> {
  const workspace = createWorkspace(run)
  const { clusters, findings } = findClusters(run.revisions, run.options.path)
  const trees = await Promise.all(
    clusters.filter(({ selected }) => selected).map((cluster) => ClusterTree.discover(cluster, workspace)),
  )
  return {
    trees,
    findings: [
      ...findings,
      ...trees.flatMap(({ cluster }) => cluster.findings),
      ...workspace.builder.kustomize.warnings,
    ],
    workspace,
  }
}

/** What the named Kustomizations, or all, build at the head. */
export async function buildManifests(run: Run, names: readonly string[]): Promise<Inspection<BuiltManifest>> {
  const { trees, findings } = await discover({
    ...run,
    options: { ...run.options, all: names.length === 0, helm: false },
  })
  for (const tree of trees) await tree.fetch(names)
  const chosen = trees.flatMap((tree) =>
    sortBy(tree.walks.head.units.values(), ({ name }) => name)
      .filter(({ name }) => names.length === 0 || names.includes(name))
      .map((unit) => ({ cluster: tree.cluster.path, unit })),
  )
  const unknown = names.find((name) => !chosen.some(({ unit }) => unit.name === name))
  if (unknown)
    throw new UserError(
      `There is no Kustomization ${unknown}. Give it as NAMESPACE/NAME; "flux-plan list" shows them all.`,
    )
  const masker = new Masker(run.vault)
  const items = chosen.flatMap(({ cluster, unit }) => {
    const place = { cluster, kustomization: run.vault.display(unit.name) }
    const refusals = objectsOf(unit).flatMap((built) =>
      built.refusal
        ? [{ ...built.refusal, id: idOf(refOf(built.object)), source: toSource(locateBuilt(unit, built)) }]
        : [],
    )
    const { failures = [], warnings = [] } = unit.build ?? {}
    findings.push(
      ...[...(failures.length > 0 ? failures : gapFindings(unit.inputs)), ...warnings, ...refusals].map((finding) => ({
        ...finding,
        ...place,
      })),
    )
    const secrets = run.vault.plaintexts(objectsOf(unit).map(({ object }) => object))
    return failures.length > 0
      ? []
      : objectsOf(unit).map(({ object }) => ({ ...place, ...masker.manifest(object, secrets) }))
  })
  return { items, ...masker.problems(findings) }
}

/** The clusters, their Kustomizations and sources, and why each is affected. */
export async function listFleet(run: Run): Promise<Inspection<ListedCluster>> {
  const { trees, findings } = await discover(run)
  const describe = ({ name, base, head, reasons }: UnitPair): ListedKustomization => {
    const { definition, isFlux, destination, localInputs } = (head ?? base) as Unit
    const show = (text: string): string => run.vault.display(text)
    const source = isFlux ? show(idOf(sourceRefOf(definition))) : undefined
    const path = show(textAt(definition, 'spec', 'path') ?? './')
    return {
      name: show(name),
      path,
      source,
      foreign: localInputs.gaps.length > 0,
      destination: destination && show(destination),
      affected: reasons.length > 0,
      reasons: reasons.map(show),
    }
  }
  const items = trees.map((tree) => ({
    path: tree.cluster.path,
    affected: tree.affected.length > 0,
    kustomizations: sortBy(tree.pairs.map(describe), ({ name }) => name),
  }))
  return { items, ...new Masker(run.vault).problems([...findings, ...trees.flatMap(healthFindings)]) }
}

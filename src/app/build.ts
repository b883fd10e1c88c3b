import type { Need } from '../appliers/kind.ts'
import { nearbySecretsIn } from '../compare/nearby-secrets.ts'
import { type Applier, hasFailed, locateApplied, placeOf, renderedBy } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { belongsToFleet } from '../fleet/tenant.ts'
import { toSource } from '../kustomize/locate-object.ts'
import { sortBy } from '../lib/collections.ts'
import { idOf, refOf } from '../manifest/object.ts'
import type { Finding } from '../plan/finding.ts'
import type { BuiltManifest, Inspection } from '../plan/inspection.ts'
import { Masker } from '../secrets/masker.ts'
import { UserError } from '../system/errors.ts'
import { expandAll, resolveName } from './inspect.ts'
import { appliersNamed, isRelease, needsOfName } from './names.ts'
import type { Run } from './settings.ts'

/** `objects`: what the appliers build. `releases`: and what their releases render. */
export type BuildListing = 'objects' | 'releases' | 'values'

const headsIn = ({ appliers }: ClusterState): Applier[] =>
  [...appliers.values()].flatMap(({ head }) => head ?? [])

function findingsOf(applier: Applier): Finding[] {
  const { failures = [], findings = [], unread = [] } = applier.result ?? {}
  const refusals = renderedBy(applier).flatMap((applied) => {
    if (!applied.refusal) return []
    const source = toSource(locateApplied(applier, applied))
    return [{ ...applied.refusal, id: idOf(refOf(applied.object)), source }]
  })
  return [...(failures.length > 0 ? failures : unread), ...findings, ...refusals]
}

/** The chosen appliers, with the releases that they hold and the ResourceSets on the way there. */
function withReleases(state: ClusterState, chosen: readonly Applier[]): Applier[] {
  const keys = new Set(chosen.map(({ key }) => key))
  const isHeld = ({ key, kind, parent }: Applier): boolean =>
    keys.has(key) || (kind.placeField !== 'kustomization' && parent !== undefined && isHeld(parent))
  return headsIn(state).filter(isHeld)
}

/** What the named appliers, or all, build at the head. */
export async function buildManifests(
  run: Run,
  names: readonly string[],
  output: BuildListing,
): Promise<Inspection<BuiltManifest>> {
  if (output !== 'objects' && !run.options.helm)
    throw new UserError(`--${output} needs the charts, but Helm is switched off. Add --helm.`)
  const wantsValues = output === 'values'
  const shownIn = (state: ClusterState, named: readonly Applier[]): Applier[] => {
    const isChosen = (applier: Applier): boolean =>
      names.length > 0
        ? named.includes(applier)
        : !isRelease(applier) && !belongsToFleet(applier, state.workspace)
    const chosen = headsIn(state).filter(isChosen)
    return output === 'objects' ? chosen : withReleases(state, chosen)
  }
  // Children are rendered too, because that may show a value in their spec to be a Secret's.
  const needsOf = (state: ClusterState): Need[] => {
    const named = names.flatMap((name) => appliersNamed([state], name, wantsValues))
    const unsettled = names.filter((name) => {
      const found = appliersNamed([state], name, wantsValues)
      const isBuilt = found.every(({ result }) => result !== undefined)
      const lacksRelease = wantsValues && isBuilt && !withReleases(state, found).some(isRelease)
      return found.length === 0 || lacksRelease
    })
    const keys = new Set(shownIn(state, named).map(({ key }) => key))
    const needed = headsIn(state).filter(
      ({ key, parent }) => keys.has(key) || keys.has(parent?.key ?? ''),
    )
    return [...unsettled.map(needsOfName), ...needed.map(({ key }) => ({ applier: key }))]
  }
  const { states, findings, narrow } = await expandAll(
    { ...run, options: { ...run.options, all: false } },
    needsOf,
  )
  const named: Applier[] = []
  for (const name of names) named.push(...(await resolveName(run, states, name, wantsValues)))

  const masker = new Masker(run.vault)
  const items = states.flatMap((state) => {
    const nearbySecrets = nearbySecretsIn(state)
    const orderOf = (applier: Applier): string =>
      isRelease(applier) ? `${placeOf(applier).kustomization} ${applier.name}` : applier.name
    return sortBy(shownIn(state, named), orderOf).flatMap((applier) => {
      const { kustomization, release } = placeOf(applier)
      const place = {
        cluster: state.cluster.path,
        kustomization: run.vault.display(kustomization),
        release: release && run.vault.display(release),
      }
      findings.push(...findingsOf(applier).map((finding) => ({ ...finding, ...place })))
      const secretsNear = (object = applier.object) => nearbySecrets([applier], refOf(object))
      if (wantsValues) {
        const values = applier.result?.values?.()
        return values ? [{ ...place, ...masker.manifest(values, secretsNear()) }] : []
      }
      const objects = hasFailed(applier) ? [] : renderedBy(applier).map(({ object }) => object)
      return objects.map((object) => ({
        ...place,
        ...masker.manifest(object, secretsNear(object)),
      }))
    })
  })
  if (wantsValues && items.length + findings.length === 0)
    throw new UserError(`There is no HelmRelease in ${names.join(', ') || 'this repository'}.`)
  return { items, ...masker.problems(narrow(findings)) }
}

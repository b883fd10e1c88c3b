import { posix } from 'node:path'
import { parentOf } from '../../files/tree.ts'
import { objectsOf, type Unit } from '../../fleet/applier.ts'
import type { Walk } from '../../fleet/pass.ts'
import type { Revisions } from '../../git/revisions.ts'
import { outlineOf } from '../../kustomize/may-yield.ts'
import { onBothSides, SIDES, type Sides } from '../../lib/sides.ts'
import { isHelmRelease, isNeverUpdated, isSuspended, qualifiedName, skipReason } from '../../manifest/flux.ts'
import { at, isEqual, textAt } from '../../manifest/json.ts'
import { withoutHashSuffix } from '../../manifest/object.ts'
import type { BuiltObject } from '../kustomization/post-build.ts'
import { whyNotPruned, whyProtected } from '../kustomization/prune-rules.ts'
import { describeRelease, type Release } from './inputs.ts'

export interface PlacedRelease extends Release {
  unit: Unit
  built: BuiltObject
}

export type ReleasePair = Partial<Sides<PlacedRelease>>

type Holding = Pick<PlacedRelease, 'unit' | 'built'>

function releasesIn(walk: Walk): Map<string, Holding> {
  const all = [...walk.units.values()].flatMap((unit) =>
    objectsOf(unit).flatMap((built) => (isHelmRelease(built.object) ? [{ unit, built }] : [])),
  )
  return new Map(all.map((holding) => [`${holding.unit.destination}|${qualifiedName(holding.built.object)}`, holding]))
}

/** A HelmRelease that its Kustomization does not update or prune keeps its old spec, and still follows its chart and values. */
function releasesAfterwards(before: Map<string, Holding>, head: Walk): Map<string, Holding> {
  const declared = releasesIn(head)
  const result = new Map(
    [...declared].filter(([, { unit, built }]) => !isSuspended(unit.definition) && !skipReason(built.object)),
  )
  for (const [key, { unit: former, built }] of before) {
    const current = declared.get(key)
    const unit = current?.unit ?? head.units.get(former.key)
    const stays = current
      ? !result.has(key) || isNeverUpdated(current.built.object)
      : unit && (whyNotPruned(unit.definition) ?? whyProtected(built.object))
    if (unit && stays) result.set(key, { unit, built })
  }
  return result
}

/** The HelmReleases of all built Kustomizations, paired across the revisions. */
export async function pairReleases(walks: Sides<Walk>): Promise<ReleasePair[]> {
  const before = releasesIn(walks.base)
  const described = await onBothSides(async (side) => {
    const walk = walks[side]
    const entries = [...(side === 'base' ? before : releasesAfterwards(before, walk))].map(
      async ([key, { unit, built }]) => {
        const release = await describeRelease(built.object, walk.finder(unit.destination), (reference, fetch) =>
          walk.sources(unit.destination).open(reference, fetch),
        )
        return [key, { ...release, unit, built }] as const
      },
    )
    return new Map(await Promise.all(entries))
  })
  return [...new Set([...described.base.keys(), ...described.head.keys()])].map((key) => ({
    base: described.base.get(key),
    head: described.head.get(key),
  }))
}

export const hasChanged = ({ base, head }: ReleasePair): boolean => base?.key !== head?.key

/** The names of the sources, ConfigMaps and Secrets whose content differs, and of the HelmCharts that use those. */
function changedNames(walks: Sides<Walk>): string[] {
  const [base, head] = SIDES.map((side) => new Map(walks[side].facts.entries()))
  const all = [...(base ?? []), ...(head ?? [])]
  const differs = (key: string): boolean =>
    ['spec', 'data'].some((field) => !isEqual(at(base?.get(key), field), at(head?.get(key), field)))
  const names = new Set(
    all.filter(([key]) => differs(key)).map(([, object]) => withoutHashSuffix(object.metadata.name)),
  )
  return [
    ...names,
    ...all.flatMap(([, object]) =>
      names.has(textAt(object, 'spec', 'sourceRef', 'name') ?? '') ? [object.metadata.name] : [],
    ),
  ]
}

/** The names of this repository's charts. Any changed file may be one of theirs, a dependency or a values file. */
export function localChartNames({ trees }: Revisions): string[] {
  const paths = SIDES.flatMap((side) =>
    [...trees[side].files.keys()].filter((path) => /(^|\/)Chart\.yaml$|\.tgz$/.test(path)),
  )
  return [...new Set(paths.map((path) => posix.basename(path.endsWith('.tgz') ? path : parentOf(path)) || 'chart:'))]
}

/** Tells which Kustomizations may hold a release that changes although they themselves do not. */
export function mayHoldChangedRelease(walks: Sides<Walk>, chartNames: string[]): (unit: Unit) => boolean {
  const helmCharts = SIDES.flatMap((side) =>
    [...walks[side].facts.entries()]
      .filter(([, object]) => object.kind === 'HelmChart')
      .map(([, object]) => object.metadata.name),
  )
  const changed = changedNames(walks)
  const names = [...changed, ...chartNames, ...(chartNames.length > 0 ? [...helmCharts, 'ExternalArtifact'] : [])]
  return ({ localInputs, variables }) => {
    const outline = outlineOf(localInputs)
    const mayName = (name: string): boolean =>
      outline.mentions(name) ||
      [...variables.values.values()].some(({ text }) => text.length > 1 && name.includes(text))
    const isRenamed = localInputs.traits.addsAffixes && changed.length > 0
    return (isRenamed || names.some(mayName)) && (outline.mayDeclare('HelmRelease') || outline.mayDeclare('HelmChart'))
  }
}

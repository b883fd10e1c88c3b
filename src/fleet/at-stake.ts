import type { Query } from '../appliers/kind.ts'
import { groupBy } from '../lib/collections.ts'
import { isEqual } from '../manifest/json.ts'
import {
  isCrd,
  isNamespace,
  type KubeObject,
  keyOf,
  namespaceOf,
  refOf,
} from '../manifest/object.ts'
import { type Applier, type ApplierPair, applierKey, hasFailed, renderedBy } from './applier.ts'

/** What must be rendered to judge the objects that the affected appliers gain and lose. */
export interface AtStake {
  /** Whether these objects are created or deleted depends on who else declares them. */
  objects: Query[]
  /**
   * The keys of the appliers that may be deleted with their objects, if only for a moment, and of
   * the releases that may also render one of `objects`.
   */
  appliers: string[]
  /** A Namespace or a definition may be deleted, with contents that any applier may declare. */
  isEverything: boolean
}

const objectsOf = (applier: Applier | undefined): KubeObject[] =>
  renderedBy(applier).map(({ object }) => object)
const isContainer = (object: KubeObject): boolean => isNamespace(object) || isCrd(object)

function onlyIn(applier: Applier | undefined, other: Applier | undefined): KubeObject[] {
  if (hasFailed(other) || applier?.result === other?.result) return []
  const others = new Set(objectsOf(other).map((object) => keyOf(refOf(object))))
  return objectsOf(applier).filter((object) => !others.has(keyOf(refOf(object))))
}

/** Under force, an edit that the server refuses deletes the object too. */
function forcedContainers({ base, head, mixed }: ApplierPair): KubeObject[] {
  const before = new Map(
    objectsOf(base)
      .filter(isContainer)
      .map((object) => [keyOf(refOf(object)), object]),
  )
  return objectsOf(head).filter((object) => {
    const former = isContainer(object) && before.get(keyOf(refOf(object)))
    return (
      former &&
      !isEqual(former, object) &&
      [head, ...mixed].some((each) => each?.policy.apply.forces(object, former))
    )
  })
}

function mayLose(pair: ApplierPair): KubeObject[] {
  const { base, head, mixed } = pair
  const mayReinstall =
    base?.result?.installation !== head?.result?.installation ||
    head?.policy.prune.reinstallsOnRefusal
  if (mayReinstall) return objectsOf(base)
  return [...[head, ...mixed].flatMap((later) => onlyIn(base, later)), ...forcedContainers(pair)]
}

/** A chart may render any object, but only a chart of this repository is cheap enough to ask. */
function localChartsBeside(
  objects: readonly KubeObject[],
  pairs: readonly ApplierPair[],
): string[] {
  const namespaces = new Set(objects.flatMap((object) => namespaceOf(object) ?? []))
  const isBeside = ({ inputs, policy }: Applier): boolean =>
    inputs.isLocal && namespaces.has(policy.apply.installNamespace ?? '')
  return pairs.filter(({ head }) => head && isBeside(head)).map(({ key }) => key)
}

export function whatIsAtStake(pairs: ReadonlyMap<string, ApplierPair>): AtStake {
  const all = [...pairs.values()]
  const affected = all.filter(({ reasons }) => reasons.length > 0)
  const lost = affected.flatMap((pair) =>
    mayLose(pair).map((object) => ({ object, home: pair.base?.destination })),
  )
  const gained = affected.flatMap(({ base, head }) => onlyIn(head, base))

  const containers = lost.map(({ object }) => object).filter(isContainer)
  const namespaces = new Set(containers.filter(isNamespace).map(({ metadata }) => metadata.name))
  const isInLostNamespace = ({ object, policy }: Applier): boolean =>
    [namespaceOf(object), policy.apply.installNamespace].some((name) => namespaces.has(name ?? ''))
  const appliers = new Set([
    ...lost
      .map(({ object, home }) => applierKey(home, refOf(object)))
      .filter((key) => pairs.has(key)),
    ...all
      .filter(({ base }) => base && namespaces.size > 0 && isInLostNamespace(base))
      .map(({ key }) => key),
  ])
  const childrenOf = groupBy(all, ({ base }) => base?.parent?.key)
  for (const key of appliers) {
    for (const child of childrenOf.get(key) ?? []) appliers.add(child.key)
    containers.push(...objectsOf(pairs.get(key)?.base).filter(isContainer))
  }
  const contested = [...lost.map(({ object }) => object), ...gained]
  return {
    objects: contested.map(({ kind, metadata }) => ({ kind, name: metadata.name })),
    appliers: [...appliers, ...localChartsBeside(contested, all)],
    isEverything: containers.length > 0,
  }
}

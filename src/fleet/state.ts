import { groupBy } from '../lib/collections.ts'
import { cached, once } from '../lib/memo.ts'
import { bothSides, type Side, type Sides } from '../lib/sides.ts'
import { mapText, withValue } from '../manifest/json.ts'
import { withDefinitions } from '../manifest/kinds.ts'
import { type KubeObject, keyOf, type ObjectRef, refOf } from '../manifest/object.ts'
import type { Cluster } from '../roots/clusters.ts'
import { type Applier, type ApplierPair, hasFailed, renderedBy } from './applier.ts'
import { type Definitions, definitionsAmong } from './definitions.ts'
import { type Finder, finderIn } from './presence.ts'
import type { Declared, RenderedCluster } from './rendered.ts'
import type { Root } from './root.ts'
import type { TargetFacts, Workspace } from './workspace.ts'

export type { Declared }

/** What checks, targets and the comparison see of the run. None of it can render anything. */
export type RunContext = Pick<
  Workspace,
  | 'all'
  | 'checksImages'
  | 'fluxVersion'
  | 'kinds'
  | 'mappedSources'
  | 'network'
  | 'offline'
  | 'revisions'
  | 'vault'
>

/** What expanding one cluster found. */
export interface Expanded {
  cluster: Cluster
  roots: Partial<Sides<Root>>
  appliers: ReadonlyMap<string, ApplierPair>
  /** Chains of appliers that declare their own ancestor. */
  cycles: readonly (readonly Applier[])[]
}

/** One cluster through the change. The state is frozen, and renders nothing further. */
export interface ClusterState extends Expanded, RenderedCluster {
  workspace: RunContext
  definitions(side: Side, destination: string | undefined): Definitions
  /** Whether Git brings an object to a cluster. `absent` is certain as far as Git can tell. */
  find: Finder
}

export const objectsIn = (declared: readonly Declared[]): KubeObject[] =>
  declared.map(({ object }) => object)

async function declaredBy(
  applier: Applier,
  liveNames: ReadonlyMap<string, string>,
  workspace: Workspace,
  facts: TargetFacts,
): Promise<Declared[]> {
  const rendered = renderedBy(applier)
  const byGit = withDefinitions(
    workspace.isClusterScoped,
    rendered.map(({ object }) => object),
  )
  const byServer = applier.destination === undefined ? facts.isClusterScoped : undefined
  return Promise.all(
    rendered.map(async (applied) => {
      const named =
        liveNames.size > 0
          ? mapText(applied.object, (text) => liveNames.get(text) ?? text)
          : applied.object
      const isStamped =
        named.metadata.namespace !== undefined && ((await byServer?.(named)) ?? byGit(named))
      return {
        applier,
        applied,
        object: isStamped ? withValue(named, ['metadata', 'namespace'], undefined) : named,
      }
    }),
  )
}

async function declareAll(
  pairs: readonly ApplierPair[],
  workspace: Workspace,
  facts: TargetFacts,
): Promise<Map<Applier, Declared[]>> {
  const ofPair = async ({
    base,
    head,
    mixed,
    reasons,
  }: ApplierPair): Promise<[Applier, Declared[]][]> => {
    const asksCluster = base && reasons.length > 0 && base.destination === undefined
    const liveNames =
      (asksCluster && (await facts.generatedNames?.(base))) || new Map<string, string>()
    const appliers = [base, head, ...mixed].flatMap((applier) =>
      applier?.result && !hasFailed(applier) ? [applier] : [],
    )
    return Promise.all(
      appliers.map(async (each) => [each, await declaredBy(each, liveNames, workspace, facts)]),
    )
  }
  return new Map((await Promise.all(pairs.map(ofPair))).flat())
}

export async function finishState(
  expanded: Expanded,
  workspace: Workspace,
  facts: TargetFacts,
): Promise<ClusterState> {
  const pairs = [...expanded.appliers.values()]
  const affected = pairs.filter(({ reasons }) => reasons.length > 0)
  const declared = await declareAll(pairs, workspace, facts)
  const objectsOf = (applier: Applier | undefined): Declared[] =>
    (applier && declared.get(applier)) ?? []
  // A name that holds a variable is known by its template, so it is one object even when the
  // ciphertext behind it changes.
  const withTemplates = (text: string): string =>
    workspace.vault.replaceTokens(text, (hidden, token) => hidden.template ?? token)
  const identity = (destination: string | undefined, ref: ObjectRef): string =>
    `${destination}|${withTemplates(keyOf(ref))}`
  const all = bothSides((side) => pairs.flatMap((pair) => objectsOf(pair[side])))
  const owners = bothSides((side) =>
    once(() =>
      groupBy(all[side], ({ applier, object }) => identity(applier.destination, refOf(object))),
    ),
  )
  const landing = bothSides((side) => groupBy(all[side], ({ applier }) => applier.destination))
  const definitions = bothSides(() => new Map<string | undefined, Definitions>())

  const rendered = {
    ...expanded,
    workspace,
    affected,
    identity,
    objectsOf,
    owners: (side, destination, ref) => owners[side]().get(identity(destination, ref)) ?? [],
    landingOn: (side, destination) => landing[side].get(destination) ?? [],
    definitions: (side, destination) =>
      cached(definitions[side], destination, () =>
        definitionsAmong(objectsIn(landing[side].get(destination) ?? [])),
      ),
  } satisfies Omit<ClusterState, 'find'>
  return Object.freeze({ ...rendered, find: finderIn(rendered, workspace.kinds.skipped) })
}

import type { ClusterState, Declared } from '../fleet/state.ts'
import { groupBy } from '../lib/collections.ts'
import { cached, once } from '../lib/memo.ts'
import type { Side } from '../lib/sides.ts'
import { OPERATOR_GROUP } from '../manifest/flux.ts'
import { at, isEqual } from '../manifest/json.ts'
import { definedKind, groupKindOf, isBuiltInGroup } from '../manifest/kinds.ts'
import { groupOf, isCrd, type KubeObject } from '../manifest/object.ts'
import type { Finding } from '../plan/finding.ts'
import { fluxDefinitions } from './flux.ts'
import { minorOf } from './flux-versions.ts'
import { type LocationContext, readCrds } from './locations.ts'
import { SchemaCatalogs } from './schemas.ts'

/** The definition of one custom kind through the change. */
export interface KindDefinition {
  base: KubeObject | undefined
  head: KubeObject
  origin: 'rendered' | 'crds' | 'flux' | 'schemas'
  /** Why the cluster may hold another definition, as a clause. */
  doubt?: string | undefined
}

/** A definition needs a dot in its group, so a group without one can only be built in. */
export const isCustom = ({ apiVersion }: KubeObject): boolean =>
  groupOf(apiVersion).includes('.') && !isBuiltInGroup(groupOf(apiVersion))

const find = (definitions: readonly KubeObject[], kind: string): KubeObject | undefined =>
  definitions.find((definition) => definedKind(definition) === kind)

const haveSameVersions = (a: KubeObject, b: KubeObject): boolean =>
  isEqual(at(a, 'spec', 'versions'), at(b, 'spec', 'versions'))

function renderedDefinition(
  state: ClusterState,
  destination: string | undefined,
  kind: string,
): KindDefinition | undefined {
  const declaredAt = (side: Side): Declared[] =>
    state
      .landingOn(side, destination)
      .filter(({ object }) => isCrd(object) && definedKind(object) === kind)
  const base = declaredAt('base')[0]?.object
  const all = declaredAt('head')
  // A release may leave an existing definition alone, or install none at all.
  const applied = all.filter(({ applier, applied, object }) => {
    const outdated = base && !haveSameVersions(base, object) ? base : undefined
    return !applier.policy.apply.whySkipped(applied, outdated, false)
  })
  const head = (applied[0] ?? all[0])?.object
  if (!head) return undefined
  const definition = { base, head, origin: 'rendered' } as const
  if (applied.length === 0) return { ...definition, doubt: 'Flux does not apply this definition' }
  return applied.every(({ object }) => haveSameVersions(object, head))
    ? definition
    : { ...definition, doubt: 'several appliers bring different definitions of the kind' }
}

/** Finds the definitions of custom kinds: rendered, in `--crds`, bundled, or in `--schemas`. */
export class DefinitionCatalog {
  /** What could not be downloaded. */
  readonly findings: Finding[] = []
  /** The definitions of `--crds`. */
  readonly given: () => Promise<KubeObject[]>
  readonly #schemas: SchemaCatalogs
  readonly #flux = new Map<number | undefined, Promise<KubeObject[]>>()

  constructor(options: { crds: string[]; schemas: string[] }, context: LocationContext) {
    this.given = once(() => readCrds(options.crds, context, this.findings))
    this.#schemas = new SchemaCatalogs(options.schemas, context, this.findings)
  }

  /** Whether only an applier that is not rendered yet could bring the object's definition. */
  async isMissing(state: ClusterState, { applier, object }: Declared): Promise<boolean> {
    const group = groupOf(object.apiVersion)
    if (!isCustom(object) || group.endsWith('.fluxcd.io') || group === OPERATOR_GROUP) return false
    if (state.definitions('head', applier.destination).of(object)) return false
    // A fault in --crds is reported when the definitions are asked for.
    return !find(await this.given().catch(() => []), groupKindOf(object))
  }

  async #steady(
    state: ClusterState,
    kind: string,
    objects: KubeObject[],
  ): Promise<KindDefinition | undefined> {
    const given = find(await this.given(), kind)
    if (given) return { base: given, head: given, origin: 'crds' }
    const minor = minorOf(state, 'head')
    const flux = find(await cached(this.#flux, minor, () => fluxDefinitions(minor)), kind)
    // The bundled definitions of the Flux Operator's kinds have no schema.
    const isBundled = flux && !kind.endsWith(OPERATOR_GROUP)
    const schema = isBundled ? undefined : await this.#schemas.definitionFor(objects)
    if (!schema) return flux && { base: flux, head: flux, origin: 'flux' }
    const doubt = "the schema comes from a catalog, and the cluster's definition may differ"
    return { base: schema, head: schema, origin: 'schemas', doubt }
  }

  /** The definitions of the custom kinds among some objects, by `Kind.group`. */
  async definitionsFor(
    state: ClusterState,
    destination: string | undefined,
    objects: readonly KubeObject[],
  ): Promise<Map<string, KindDefinition>> {
    const found = await Promise.all(
      [...groupBy(objects.filter(isCustom), groupKindOf)].map(async ([kind, ofKind]) => {
        const definition =
          renderedDefinition(state, destination, kind) ?? (await this.#steady(state, kind, ofKind))
        return definition ? [[kind, definition] as const] : []
      }),
    )
    return new Map(found.flat())
  }
}

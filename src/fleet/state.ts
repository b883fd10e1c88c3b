import { documentsOf } from '../files/tree.ts'
import { groupBy } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import { SIDES, type Side } from '../lib/sides.ts'
import { mapText, withValue } from '../manifest/json.ts'
import {
  groupKindOf,
  isBuiltInGroup,
  isKnownClusterScoped,
  type ScopeTest,
  withDefinitions,
} from '../manifest/kinds.ts'
import { groupOf, isKubeObject, type KubeObject, keyOf, type ObjectRef, refOf } from '../manifest/object.ts'
import type { Vault } from '../secrets/vault.ts'
import type { Declared, Target } from '../targets/target.ts'
import { hasFailed, objectsOf, type Unit, type Workspace } from './applier.ts'
import type { ClusterTree, UnitPair } from './expand.ts'
import { yamlFilesWhere } from './roots/entry-points.ts'

export type TargetFor = (destination: string | undefined) => Target

/** Read from the files and not from builds, so that an id does not depend on which Kustomizations were built. */
export function scopeInGit({ revisions }: Workspace): ScopeTest {
  const answers = new Map<string, boolean>()
  return (object) =>
    cached(answers, groupKindOf(object), () => {
      if (isBuiltInGroup(groupOf(object.apiVersion)) || object.apiVersion.includes('.fluxcd.io/'))
        return isKnownClusterScoped(object)
      const mayDefine = (text: string): boolean =>
        /\bscope["']?: ["']?Cluster/.test(text) &&
        text.includes(object.kind) &&
        text.includes(groupOf(object.apiVersion))
      const definitions = SIDES.flatMap((side) => yamlFilesWhere(revisions.trees[side], mayDefine)).flatMap(
        ([, file]) => documentsOf(file),
      )
      return withDefinitions(isKnownClusterScoped, definitions.filter(isKubeObject))(object)
    })
}

/** Who declares which object, at each revision, among the Kustomizations that were built. */
export class Declarations {
  readonly #vault: Vault
  // Widening the tree replaces its units and keeps their builds.
  readonly #ofBuilds = new Map<Unit['build'], Map<string, Declared[]>>()
  readonly #owners = { base: new Map<string, Declared[]>(), head: new Map<string, Declared[]>() }

  private constructor(vault: Vault) {
    this.#vault = vault
  }

  static async collect(
    tree: ClusterTree,
    targetFor: TargetFor,
    isClusterScoped: ScopeTest,
    vault: Vault,
  ): Promise<Declarations> {
    const declarations = new Declarations(vault)
    await Promise.all(tree.pairs.map((pair) => declarations.#addPair(pair, targetFor, isClusterScoped)))
    for (const side of SIDES) {
      const all = tree.pairs.flatMap((pair) => declarations.of(pair[side]))
      declarations.#owners[side] = groupBy(all, ({ unit, object }) =>
        declarations.identity(unit.destination, refOf(object)),
      )
    }
    return declarations
  }

  async #addPair(pair: UnitPair, targetFor: TargetFor, fallback: ScopeTest): Promise<void> {
    const units = SIDES.flatMap((side) => (pair[side]?.build && !hasFailed(pair[side]) ? [pair[side]] : []))
    const target = targetFor(units[0]?.destination)
    const names = pair.reasons.length > 0 && units.length > 0 ? await target.liveNames(pair) : new Map<string, string>()
    for (const unit of units) {
      const isClusterScoped = withDefinitions(
        fallback,
        objectsOf(unit).map(({ object }) => object),
      )
      const declared = objectsOf(unit).map(async (built): Promise<Declared> => {
        const renamed = names.size > 0 ? mapText(built.object, (text) => names.get(text) ?? text) : built.object
        const isScoped =
          renamed.metadata.namespace !== undefined &&
          ((await target.isClusterScoped(renamed)) ?? isClusterScoped(renamed))
        return { unit, built, object: isScoped ? withValue(renamed, ['metadata', 'namespace'], undefined) : renamed }
      })
      cached(this.#ofBuilds, unit.build, () => new Map()).set(unit.key, await Promise.all(declared))
    }
  }

  /** A name that holds a variable is known by its template, so it is one object even when the ciphertext behind it changes. */
  identity(destination: string | undefined, ref: ObjectRef): string {
    return `${destination}|${this.#vault.replaceTokens(keyOf(ref), (hidden, token) => hidden.template ?? token)}`
  }

  /** Empty for a Kustomization that is not built, or that fails. */
  of(unit: Unit | undefined): Declared[] {
    return (unit && this.#ofBuilds.get(unit.build)?.get(unit.key)) ?? []
  }

  owners(side: Side, destination: string | undefined, ref: ObjectRef): Declared[] {
    return this.#owners[side].get(this.identity(destination, ref)) ?? []
  }

  landingOn(side: Side, destination: string | undefined): Declared[] {
    return [...this.#owners[side].values()].flat().filter(({ unit }) => unit.destination === destination)
  }
}

export const objectsIn = (declared: Declared[]): KubeObject[] => declared.map(({ object }) => object)

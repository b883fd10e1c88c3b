import type { FileTree, TreeFile } from '../files/tree.ts'
import type { Revisions } from '../git/revisions.ts'
import type { Features } from '../kustomize/controller-settings.ts'
import type { Located } from '../kustomize/locate-object.ts'
import type { Walks } from '../kustomize/walks.ts'
import type { Side, Sides } from '../lib/sides.ts'
import type { FindObject, Reference } from '../manifest/flux.ts'
import type { Json, JsonMap } from '../manifest/json.ts'
import type { ScopeTest } from '../manifest/kinds.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { Finding } from '../plan/finding.ts'
import type { Vault } from '../secrets/vault.ts'
import type { Network } from '../sources/remote/network.ts'
import type { AppliedObject } from './applied-object.ts'
import type { Builder } from './kustomization/cache.ts'
import type { Variables } from './kustomization/variables.ts'
import type { ApplyPolicy, ApplyRules } from './policy.ts'

/** Describes objects to look for. A field that is left out matches anything. */
export interface Query {
  kind: string
  name?: string | undefined
  namespace?: string | undefined
  /** Text that the object holds, such as the group of a definition. */
  mentions?: string | undefined
}

/** What differs between the revisions, and may reach an applier that is not known yet. */
export interface Changed {
  /** The names of sources, ConfigMaps, Secrets and input providers, without hash suffixes. */
  names: readonly string[]
  paths: readonly string[]
}

/** What all appliers of one run share. */
export interface Tools {
  revisions: Revisions
  vault: Vault
  walks: Walks
  builder: Builder
  network: Network
  offline: boolean
  /** The values of `--var`. */
  variables: ReadonlyMap<string, string>
  /** The content that `--source` gives, by `Kind/namespace/name` or `oci://ADDRESS:TAG`. */
  mappedSources: ReadonlyMap<string, Sides<FileTree>>
  /** Answers from the definitions in Git's files, whichever appliers were rendered. */
  isClusterScoped: ScopeTest
}

/** What is known of the API server that an applier's objects land on. */
export interface ServerFacts {
  kubernetesVersion?: string | undefined
  apiVersions?: readonly string[]
  /** The APIs come from a live cluster, so an API that is not listed is really missing. */
  isComplete?: boolean
  /** Reads Helm's record of an installed release, which holds real secrets. */
  readRelease?:
    | ((namespace: string, name: string) => Promise<Json | 'forbidden' | undefined>)
    | undefined
}

/** What one applier sees of its cluster. In a mixed state, data and files differ in revision. */
export interface Scope<Inputs extends ApplierInputs = ApplierInputs> {
  tools: Tools
  settings: Features
  /** The revision of the applier's files. */
  side: Side
  /** The applier's side in a comparison. A mixed state counts as a head. */
  role: Side
  /** The applier's inputs at the other revision. These may shape a rendering, but never a key. */
  counterpart: Inputs | undefined
  /** Finds variables, values and input providers. */
  findData: FindObject
  /** Finds an object as the base revision has it. */
  findAtBase(reference: Reference): KubeObject | undefined
  /** The live copy of one of the `liveReferences`, once read, even if Git declares the object. */
  findLive(reference: Reference): KubeObject | undefined
  /** Where Git declares the applier itself, or an object that `findData` gave. */
  locate(object: KubeObject): Located | undefined
  /** Finds the declaration of a source. */
  findSource: FindObject
  /** Whether `source` maps this source to a directory, so that it is not downloaded. */
  isMapped(reference: Reference): boolean
  /** A source's files. Without `fetch`, whatever lives outside this repository is a gap. */
  openSource(reference: Reference, fetch: boolean): Promise<FileTree>
  /** The objects in the applier's cluster that have been rendered so far, optionally by kind. */
  list(kind?: string): KubeObject[]
  /** Whether an address plainly belongs to a third party, which cannot refer to this repository. */
  isThirdParty(address: string): boolean
  server(): Promise<ServerFacts>
}

export interface ReadFile {
  file: TreeFile
  /** A manifest declares objects. A patch or a kustomization shapes those of other files. */
  role: 'manifest' | 'patch' | 'kustomization' | 'other'
}

/** What an applier reads, found without rendering where possible. Each kind adds its own fields. */
export interface ApplierInputs {
  /** Equal for inputs that render alike. */
  key: string
  files: readonly ReadFile[]
  /** Objects that the applier names and that were not found. The engine looks for them. */
  missing: readonly Query[]
  /** Objects that a live cluster may be asked for, provided that the base names them. */
  liveReferences?: readonly Reference[]
  /** Why the applier cannot be rendered, as far as that is known before trying. */
  failures: readonly Finding[]
  /** A full rendering needs nothing from outside this repository. */
  isLocal: boolean
  variables?: Variables
}

/** How another applier of the same cluster stands to the one that asks for it. */
export interface Relation {
  isSibling: boolean
  /** The asking applier, or one of its ancestors, depends on the other. */
  isAwaited: boolean
  /** Rendering the other needs no download. */
  isLocal: boolean
}

/**
 * What must be rendered: the appliers that may yield some objects, the appliers that pass a test,
 * or one applier by its key. A `reason` makes that applier affected.
 */
export type Need =
  | Query
  | { applier: string; reason?: string }
  | { appliers(other: KubeObject, relation: Relation): boolean }

export interface Rendering {
  /** Equal for renderings of equal content. */
  key: string
  objects: readonly AppliedObject[]
  /** Any failure means that nothing is applied or pruned, or that the result is unknown. */
  failures: readonly Finding[]
  /** Reported if the applier is affected. */
  findings: readonly Finding[]
  /** Why parts of the rendering were left out. Those parts may hold any object. */
  unread: readonly Finding[]
  /** Objects that would alter the rendering. The engine looks for them. */
  missing?: readonly Query[]
  /** What else must be rendered to judge the applier, if it is affected. */
  needs?: readonly Need[] | undefined
  /** When this value changes, the controller deletes all objects and creates them again. */
  installation?: string
  noiseFields?: number
  /** For a release: its chart's name and version, as Chart.yaml has them. */
  chart?: { name: string; version: string } | undefined
  /** For a release: the values that its templates see, with the chart's defaults. Holds tokens. */
  values?(): JsonMap
  /** The objects that the applier creates when it is itself deleted. */
  onRemoval?: readonly AppliedObject[] | undefined
  /** How the objects are sent this time, where only the two revisions together tell. */
  sending?:
    | {
        trigger: ApplyPolicy['trigger']
        rules: Partial<ApplyRules>
        asSent(applied: AppliedObject): KubeObject
      }
    | undefined
}

/** What is known of an applier without rendering it. Each test says yes when in doubt. */
export interface Outlook {
  /**
   * A `download` applier may yield anything and is slow to render. The engine renders one only if
   * it is affected, may nest, or is asked for by name.
   */
  cost: 'local' | 'download'
  mayYield(query: Query): boolean
  /** Whether the applier may lead to another that reads a source. It is then always rendered. */
  mayNest(): boolean
  /** Whether one of the applier's children may read what changed. */
  mayRead(changed: Changed): boolean
  /** Whether the applier's chart may define an API group. May download, but renders nothing. */
  mayDefine?(group: string): Promise<boolean>
  /** Why the applier may apply files that are not among its inputs, as a clause about `name`. */
  blindSpot?(rendering: Rendering | undefined, name: string): string | undefined
}

/** A state on the way from the base to the head: the revision of each part of the inputs. */
export interface Mix {
  spec: Side
  data: Side
  files: Side
}

/** All that the engine knows of one kind. Only appliers/ reads a spec or tests for a kind. */
export interface ApplierKind<Inputs extends ApplierInputs = ApplierInputs> {
  /** The field of the plan that names an applier of this kind, if one does. */
  placeField: 'kustomization' | 'release' | undefined
  /** Every rendered value is spelled in the spec or copied whole, so no new secret appears. */
  addsNoSecrets?: boolean
  /** Deleting an applier of this kind counts as a loss of data, unless its objects show none. */
  presumesData?: boolean
  matches(object: KubeObject): boolean
  policy(object: KubeObject, settings: Features): ApplyPolicy
  /** The same object, not suspended. */
  resumed?(object: KubeObject): KubeObject
  /** Why all objects are deleted and installed anew, as far as the two specs alone show that. */
  whyReinstalled?(base: KubeObject, head: KubeObject): Finding | undefined
  inputs(object: KubeObject, scope: Scope<Inputs>): Promise<Inputs>
  outlook(inputs: Inputs): Outlook
  /** Why the applier must be planned, given equal specs. Empty if its rendering cannot differ. */
  reasons(base: Inputs, head: Inputs): string[]
  /** The mixed states that the controller can meet. Without `head`, the applier is removed. */
  mixes(base: Inputs, head: Inputs | undefined): Mix[]
  /**
   * Without `fetch`, parts from outside this repository may be left out. Never throws a Failure.
   */
  render(inputs: Inputs, fetch: boolean): Promise<Rendering>
  /** For `flux-plan list`, and for the plan's `chart` and `chartSource`. */
  describe(inputs: Inputs): {
    path: string
    source?: string | undefined
    chartSource?: string
    isForeign?: boolean
  }
}

export const OLD_SPEC_ON_NEW_FILES: Mix = { spec: 'base', data: 'base', files: 'head' }
export const NEW_SPEC_ON_OLD_FILES: Mix = { spec: 'head', data: 'head', files: 'base' }

export function failedRendering(key: string, failures: readonly Finding[]): Rendering {
  return { key, objects: [], failures, findings: [], unread: [] }
}

import type { FileTree, TreeFile } from '../files/tree.ts'
import type { Revisions } from '../git/revisions.ts'
import type { Features } from '../kustomize/controller-settings.ts'
import type { Located } from '../kustomize/locate-object.ts'
import type { Side, Sides } from '../lib/sides.ts'
import type { FieldPath } from '../manifest/field-path.ts'
import type { FindObject, Reference } from '../manifest/flux.ts'
import type { Json, JsonMap } from '../manifest/json.ts'
import type { ScopeTest } from '../manifest/kinds.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { UntouchedReason } from '../plan/codes.ts'
import type { Finding } from '../plan/finding.ts'
import type { Vault } from '../secrets/vault.ts'
import type { Network } from '../sources/remote/network.ts'
import type { Builder } from './kustomization/cache.ts'
import type { Variables } from './kustomization/variables.ts'

/** Objects to look for among the appliers that are not rendered yet. What is left out may be anything. */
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
  builder: Builder
  network: Network
  offline: boolean
  /** Those of `--var`. */
  variables: ReadonlyMap<string, string>
  /** The content that `--source` gives, by `Kind/namespace/name`. */
  mappedSources: ReadonlyMap<string, Sides<FileTree>>
  /** By the definitions in Git, so that it does not depend on what was rendered. */
  isClusterScoped: ScopeTest
}

/** What is known of the API server that an applier's objects land on. */
export interface ServerFacts {
  kubernetesVersion?: string | undefined
  apiVersions?: readonly string[]
  /** The APIs come from a live cluster, so one that is not listed is really missing. */
  isComplete?: boolean
  /** Helm's record of an installed release. It holds real secrets. */
  readRelease?:
    | ((namespace: string, name: string) => Promise<Json | 'forbidden' | undefined>)
    | undefined
}

/** What one applier sees of its cluster. In a mixed state, its data and its files are of different revisions. */
export interface Scope<Inputs extends ApplierInputs = ApplierInputs> {
  tools: Tools
  settings: Features
  /** The revision of its files. */
  side: Side
  /** What it stands for in a comparison. A mixed state is compared with the base, and so is a head. */
  role: Side
  /** The same applier at the other revision. It may shape a rendering, but never the key of the inputs. */
  counterpart: Inputs | undefined
  /** Finds variables, values and input providers. */
  findData: FindObject
  /** Finds the same at the base revision. */
  findAtBase(reference: Reference): KubeObject | undefined
  /** The live copy of one of its `liveReferences`, once that has been read. Git may declare it too. */
  findLive(reference: Reference): KubeObject | undefined
  /** Where Git declares the applier itself, or an object that `findData` gave. */
  locate(object: KubeObject): Located | undefined
  /** Finds the declaration of a source. */
  findSource: FindObject
  /** A source's files. Without `fetch`, whatever lives outside this repository is a gap. */
  openSource(reference: Reference, fetch: boolean): Promise<FileTree>
  /** The objects, of one kind or of all, that the appliers rendered so far put into its cluster. */
  list(kind?: string): KubeObject[]
  /** Whether an address plainly belongs to others, who know nothing of this repository. */
  isThirdParty(address: string): boolean
  server(): Promise<ServerFacts>
}

export interface ReadFile {
  file: TreeFile
  /** A manifest declares objects. A patch, or a kustomization, shapes objects that are declared elsewhere. */
  role: 'manifest' | 'patch' | 'kustomization' | 'other'
}

/** What an applier reads, found without rendering or fetching unless only that tells. Each kind adds what it needs. */
export interface ApplierInputs {
  /** Equal for inputs that render alike. */
  key: string
  files: readonly ReadFile[]
  /** What it names and has not been found. Once it is rendered, these are looked for. */
  missing: readonly Query[]
  /** What it names and a live cluster may be asked for, if the base names it too. */
  liveReferences?: readonly Reference[]
  /** Why it cannot be rendered, as far as that is known already. */
  failures: readonly Finding[]
  /** Rendering it in full needs nothing from outside this repository. */
  isLocal: boolean
  variables?: Variables
}

/** An object as its controller would apply it, with tokens in place of its secrets. */
export interface AppliedObject {
  object: KubeObject
  /** Why it would be refused, or cannot be planned. Known without asking a server. */
  refusal?: Finding | undefined
  /** Where Git declares it. Without this, it is there because of its applier. */
  locate?(): Located | undefined
  /** The template that renders it, where `locate` gives the input. */
  template?: string | undefined
  hook?: string | undefined
  /** The variables that it uses and that no readable source defines. */
  unsetVariables?: readonly string[] | undefined
  /** Its data is copied from an object that is not known, so it cannot be read from or shown to a server. */
  hasUnknownData?: boolean | undefined
  /** It is deleted and made again whenever its applier acts. */
  isReplaced?: boolean | undefined
  /** Its applier leaves drift alone, but this time writes it whole, over what was edited in the cluster. */
  revertsEdits?: boolean | undefined
  /** Why it is refused if the cluster already has it from someone else. */
  refusalToAdopt?: Finding | undefined
  /** A hook that is deleted before or after each run, and so is never updated. */
  isShortLived?: boolean | undefined
}

export interface Rendering {
  /** Equal for renderings of equal content. */
  key: string
  objects: readonly AppliedObject[]
  /** Any of these means that nothing is applied or pruned, or that the result is unknown. */
  failures: readonly Finding[]
  /** Reported if the applier is affected. */
  findings: readonly Finding[]
  /** Why parts of it were left out. Those parts may hold any object. */
  unread: readonly Finding[]
  /** Further objects that would alter it, and are looked for. */
  missing?: readonly Query[]
  /** With another value, the controller removes all objects and makes them again. */
  installation?: string
  noiseFields?: number
  /** What it makes when it is itself deleted. */
  onRemoval?: readonly AppliedObject[] | undefined
  /** How its controller sends the objects this time, where only the two revisions together tell. */
  sending?: { policy: Partial<ApplyPolicy>; asSent(applied: AppliedObject): KubeObject } | undefined
  /** Other appliers that cost a download to render, and that may hold what matters to this one. */
  peers?:
    | {
        wanted: readonly Query[]
        includes(
          other: KubeObject,
          relation: { isSibling: boolean; isAwaited: boolean; isLocal: boolean },
        ): boolean
      }
    | undefined
  /** For a release whose values are all known: renders its chart again with others. */
  probe?:
    | {
        values: JsonMap
        chart: FileTree
        render(values: JsonMap): Promise<KubeObject[] | undefined>
      }
    | undefined
}

/** `removed`: the applier no longer renders the object. `owner-deleted`: the applier itself goes. */
export type Occasion = 'removed' | 'owner-deleted'

/** How an applier's controller applies and prunes. */
export interface ApplyPolicy {
  suspended: boolean
  /** The remote cluster that it applies to. Undefined for the one that holds it. */
  destination: string | undefined
  serviceAccount: string | undefined
  /** The appliers that it waits for. */
  dependsOn: readonly Reference[]
  /** Rules, shaped like `spec.ignore`, for the fields that it leaves to others. */
  ignore: readonly Json[]
  fieldManager: string
  /** Prefixes of the field managers whose fields it takes over, and removes where Git lacks them. */
  absorbs(desired: KubeObject, live: KubeObject): readonly string[]
  ownerLabels: JsonMap
  /** It applies at each interval. Otherwise it acts only when its inputs change, and leaves drift alone. */
  correctsDrift: boolean
  /** Its status lists what it has applied, and it prunes only what still carries its owner labels. */
  hasInventory: boolean
  /** It passes built-in kinds through their Go types, which drops unknown fields without a word. */
  dropsUnknownFields: boolean
  /** It sends patches, from which the server drops the unknown fields of any kind. */
  appliesClientSide?: boolean
  /** It removes the fields that an earlier client-side apply wrote, which a server-side dry-run leaves. */
  removesFormerFields?: boolean
  /** It may have put a secret into any live string. */
  readsSecrets: boolean
  /** After a refused apply it removes all its objects and starts afresh. */
  reinstallsOnRefusal: boolean
  /** A Namespace that it makes without rendering one. */
  createsNamespace?: string | undefined
  /** Undefined if whoever applies it has a default namespace. */
  missingNamespaceRemedy: string | undefined
  immutableRemedy: string
  /** Whether it deletes and recreates an object whose update is refused. */
  forces(desired: KubeObject, live: KubeObject | undefined): boolean
  /** `existing` is the object in the cluster, if there is one. It is `isLive` unless it comes from the base. */
  whySkipped(
    applied: AppliedObject,
    existing: KubeObject | undefined,
    isLive: boolean,
  ): UntouchedReason | undefined
  /** Without `live`, Git alone decides. */
  whyKept(
    applied: AppliedObject,
    occasion: Occasion,
    live: KubeObject | undefined,
  ): UntouchedReason | undefined
  /** Explains the deletion of an object that Git seems to protect. */
  whyNotKept?(applied: AppliedObject): Finding | undefined
  /** How to make it leave an object alone, as a phrase: "annotate it with …". */
  howToKeep: string
  /** How to change its spec and its files without the one meeting the other too early, as a sentence. */
  howToChangeBoth: string
  /** A difference that is counted and not shown. */
  isNoise?(
    difference: { path: FieldPath; before: Json | undefined; after: Json | undefined },
    object: KubeObject,
  ): boolean
}

/** A state on the way from the base to the head: the revision that each part of an applier's inputs is of. */
export interface Mix {
  spec: Side
  data: Side
  files: Side
}

/** All that the engine knows of one kind. Nothing outside appliers/ reads an applier's spec or tests its kind. */
export interface ApplierKind<Inputs extends ApplierInputs = ApplierInputs> {
  /** The field of the plan that names an applier of this kind, if one does. */
  placeField: 'kustomization' | 'release' | undefined
  /** All that it renders is spelled in its own object or copied whole, so a Secret among that holds nothing new to hide. */
  addsNoSecrets?: boolean
  matches(object: KubeObject): boolean
  policy(object: KubeObject, settings: Features): ApplyPolicy
  /** The same object, not suspended. */
  resumed?(object: KubeObject): KubeObject
  inputs(object: KubeObject, scope: Scope<Inputs>): Promise<Inputs>
  /** Why it must be planned, given equal specs. Empty if its rendering cannot differ. */
  reasons(base: Inputs, head: Inputs): string[]
  /** The mixed states that its controller can meet. Without `head`, the change removes it. */
  mixes(base: Inputs, head: Inputs | undefined): Mix[]
  /** From parsed documents; true when in doubt. */
  mayYield(inputs: Inputs, wanted: Query): boolean
  /** Whether it may lead to a further applier that reads a source. It is then always rendered. */
  mayNest(inputs: Inputs): boolean
  /** Whether an applier that it yields may read what changed. From resolved references; true when in doubt. */
  mayRead(inputs: Inputs, changed: Changed): boolean
  /** Without `fetch`, parts from outside this repository may be left out. It never throws a Failure. */
  render(inputs: Inputs, fetch: boolean): Promise<Rendering>
  /** Why it may apply files of this repository that are not among its inputs, as a clause about `name`. */
  blindSpot?(inputs: Inputs, rendering: Rendering | undefined, name: string): string | undefined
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

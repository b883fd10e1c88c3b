import type { Builder } from '../appliers/kustomization/cache.ts'
import type { Build, BuiltObject } from '../appliers/kustomization/post-build.ts'
import type { Variables } from '../appliers/kustomization/variables.ts'
import type { FileTree } from '../files/tree.ts'
import type { Revisions } from '../git/revisions.ts'
import type { Features } from '../kustomize/controller-settings.ts'
import type { Inputs } from '../kustomize/inputs.ts'
import { type Located, locateObject, toSource } from '../kustomize/locate-object.ts'
import type { Sides } from '../lib/sides.ts'
import type { Reference } from '../manifest/flux.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { SourceLocation } from '../plan/plan.ts'
import type { Vault } from '../secrets/vault.ts'
import type { Network } from '../sources/remote/network.ts'

/** What all clusters of one run share. */
export interface Workspace {
  revisions: Revisions
  vault: Vault
  builder: Builder
  network: Network
  all: boolean
  helm: boolean
  fluxVersion: string | undefined
  variables: ReadonlyMap<string, string>
  /** The content that `--source` gives, by `Kind/namespace/name`. */
  mappedSources: ReadonlyMap<string, Sides<FileTree>>
  /** Source trees that are already worked out, by what describes them. */
  artifacts: Map<string, Promise<FileTree>>
}

/** What only a live cluster can tell discovery. Each yields undefined if it cannot. */
export interface LiveFacts {
  /** A ConfigMap, or the keys of a Secret. */
  variables(reference: Reference): Promise<KubeObject | undefined>
  fluxVersion(): Promise<string | undefined>
}

/** One Kustomization at one revision. */
export interface Unit {
  key: string
  /** `namespace/name`; for an overlay or an environment without Flux, its path. */
  name: string
  definition: KubeObject
  isFlux: boolean
  /** The remote cluster that holds the definition, and the one that its objects land on. Undefined means the entry point's own. */
  home: string | undefined
  destination: string | undefined
  parent: Unit | undefined
  declaredAt(): Located | undefined
  /** Git no longer declares it, but nothing prunes it, so it goes on reconciling. */
  isOrphaned: boolean
  features: Features
  /** Its inputs without anything fetched. Their key says whether it is affected. */
  localInputs: Inputs
  inputs: Inputs
  variables: Variables
  /** Undefined while nothing needs it. */
  build: Build | undefined
}

export function unitKey(home: string | undefined, name: string): string {
  return `${home ?? ''}|${name}`
}

export const objectsOf = (unit: Unit | undefined): BuiltObject[] => unit?.build?.objects ?? []
export const hasFailed = (unit: Unit | undefined): boolean => (unit?.build?.failures.length ?? 0) > 0

export function locateBuilt(unit: Unit, built: BuiltObject): Located | undefined {
  const file = unit.inputs.files.get(built.origin ?? '')?.file
  if (built.generatedBy && file?.repoPath) return { file: file.repoPath, line: built.generatedBy.line }
  // What comes from another repository is there because of the Kustomization.
  return locateObject(file, built.object) ?? unit.declaredAt()
}

export function sourceOfUnit(unit: Unit, hint?: string): SourceLocation | undefined {
  return toSource(unit.declaredAt(), hint)
}

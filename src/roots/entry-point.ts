import type { FileTree } from '../files/tree.ts'
import type { ControllerArguments } from '../kustomize/controller-settings.ts'
import { KUSTOMIZE_GROUP, type Reference } from '../manifest/flux.ts'
import type { JsonMap } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'

/** What Git says of the Flux that runs a cluster. */
export interface Installation {
  /** The version that Git pins, at least to one minor version. */
  version: string | undefined
  /** A guess from an open range or other hints. A live cluster's version overrules the guess. */
  estimate: string | undefined
  controllerArguments: ControllerArguments
}

/** An overlay or an nmanifest environment, which no Flux object declares. */
export interface PlainEntry {
  /** From the repository's root. */
  path: string
  flavour: 'kustomize' | 'nmanifest'
  sourceRoot: ''
  declaredIn?: undefined
  instance?: undefined
  heldRef?: undefined
  reachesEveryRef?: undefined
  context?: undefined
}

/** The root Kustomization of a cluster. */
export interface FluxEntry {
  /** From the repository's root. */
  path: string
  flavour: 'flux'
  /** The directory of the repository that the root's source holds. */
  sourceRoot: string
  /** Declared or implied. */
  kustomization: KubeObject
  source?: KubeObject | undefined
  /** The spec of the FluxInstance that makes the root. */
  instance?: JsonMap | undefined
  /** Undefined for a root that Git only implies. */
  declaredIn?: string | undefined
  /** The root's source and its files, where the source follows a ref that is not the checkout. */
  heldRef?: { source: KubeObject; tree: FileTree }
  /** Lets the change reach even the sources whose refs the merge does not move. */
  reachesEveryRef?: boolean
  /** For a root that was read from a live cluster: that cluster's context in the kubeconfig. */
  context?: string
  /** Computed on first use, since a change that no build reads does not need the installation. */
  installation?: () => Installation
}

/** Where the planning of one cluster starts, at one revision. */
export type EntryPoint = FluxEntry | PlainEntry

/** The name and the namespace that Flux's installers give a root and its source. */
export const FLUX_SYSTEM = 'flux-system'

export const DEFAULT_SOURCE: Reference = {
  kind: 'GitRepository',
  namespace: FLUX_SYSTEM,
  name: FLUX_SYSTEM,
}

/** The root that Flux's installers make for a source. */
export function rootKustomization(
  path: string,
  { kind, namespace, name }: Reference,
  spec: JsonMap = {},
): KubeObject {
  return {
    apiVersion: `${KUSTOMIZE_GROUP}/v1`,
    kind: 'Kustomization',
    metadata: { name, namespace },
    spec: { interval: '10m', path, prune: true, sourceRef: { kind, name }, ...spec },
  }
}

export const plainEntry = (path: string, flavour: PlainEntry['flavour']): PlainEntry => ({
  path,
  flavour,
  sourceRoot: '',
})

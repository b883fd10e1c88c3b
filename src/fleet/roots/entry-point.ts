import { KUSTOMIZE_GROUP, type Reference } from '../../manifest/flux.ts'
import type { JsonMap } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'

/** What Git says of the Flux that runs a cluster. */
export interface Installation {
  /** A version or a range. */
  version: string | undefined
  /** Where nothing pins the version: the last that serves the API versions in use. */
  newestPossible: string | undefined
  /** Those of kustomize-controller. */
  controllerArguments: readonly string[]
}

/** Where the planning of one cluster starts, at one revision. */
export interface EntryPoint {
  /** From the repository's root. */
  path: string
  flavour: 'flux' | 'kustomize' | 'nmanifest'
  /** The directory of the repository that the root's source holds. */
  sourceRoot: string
  /** Declared or implied. For the other flavours it only says "prune". */
  kustomization: KubeObject
  source?: KubeObject | undefined
  /** The spec of the FluxInstance that makes the root. */
  instance?: JsonMap | undefined
  /** Undefined for a root that Git only implies. */
  declaredIn?: string | undefined
  /** Worked out when first asked, since a change that no build reads does not need it. */
  installation?: () => Installation
}

/** The name and the namespace that Flux's installers give a root and its source. */
export const FLUX_SYSTEM = 'flux-system'

export const DEFAULT_SOURCE: Reference = { kind: 'GitRepository', namespace: FLUX_SYSTEM, name: FLUX_SYSTEM }

/** The root that Flux's installers make for a source. */
export function rootKustomization(path: string, { kind, namespace, name }: Reference, spec: JsonMap = {}): KubeObject {
  return {
    apiVersion: `${KUSTOMIZE_GROUP}/v1`,
    kind: 'Kustomization',
    metadata: { name, namespace },
    spec: { interval: '10m', path, prune: true, sourceRef: { kind, name }, ...spec },
  }
}

export function plainEntry(path: string, flavour: 'kustomize' | 'nmanifest'): EntryPoint {
  return { path, flavour, sourceRoot: '', kustomization: rootKustomization(`./${path}`, DEFAULT_SOURCE) }
}

import type { ApplierKind, ServerFacts, Tools } from '../appliers/kind.ts'
import type { FileTree } from '../files/tree.ts'
import type { Reference } from '../manifest/flux.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { Applier } from './applier.ts'

/** What all clusters of one run share. */
export interface Workspace extends Tools {
  kinds: { followed: readonly ApplierKind[]; skipped: readonly ApplierKind[] }
  all: boolean
  checksImages: boolean
  fluxVersion: string | undefined
  /** The Kubernetes version and the APIs that the options give. */
  server: ServerFacts
  /** The file trees of sources, by a key made of all that decides their content. */
  artifacts: Map<string, Promise<FileTree>>
}

/** The part of a workspace that tells where a source's content comes from. */
export type SourceTools = Pick<Workspace, 'revisions' | 'network' | 'mappedSources'>

/**
 * What a target can say about a cluster while the cluster is expanded. A method is missing, or
 * returns undefined, where the target does not know.
 */
export interface TargetFacts {
  server?(): Promise<ServerFacts>
  /** Reads a ConfigMap, the keys of a Secret, or an input provider. */
  read?(reference: Reference): Promise<KubeObject | undefined>
  /** Whether the cluster runs an applier that the base suspends. */
  isRunning?(base: Applier): Promise<boolean | undefined>
  fluxVersion?(): Promise<string | undefined>
  isClusterScoped?(object: KubeObject): Promise<boolean | undefined>
  /**
   * Maps the names that the base builds to the live names, for generated objects whose hash suffix
   * depends on a value that is encrypted in Git.
   */
  generatedNames?(base: Applier): Promise<ReadonlyMap<string, string>>
}

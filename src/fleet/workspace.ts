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
  /** What the options say of the servers. */
  server: ServerFacts
  /** Source trees that are already worked out, by what describes them. */
  artifacts: Map<string, Promise<FileTree>>
}

/** What a target can tell of the entry point's own cluster while it is expanded. Each is silent where it cannot. */
export interface TargetFacts {
  server?(): Promise<ServerFacts>
  /** A ConfigMap, the keys of a Secret, or an input provider. */
  read?(reference: Reference): Promise<KubeObject | undefined>
  fluxVersion?(): Promise<string | undefined>
  isClusterScoped?(object: KubeObject): Promise<boolean | undefined>
  /** The live names of generated objects whose hash depends on a plaintext, by the names that the base builds. */
  generatedNames?(base: Applier): Promise<ReadonlyMap<string, string>>
}

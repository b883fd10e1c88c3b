import type { AppliedObject } from '../appliers/applied-object.ts'
import type { Side } from '../lib/sides.ts'
import type { KubeObject, ObjectRef } from '../manifest/object.ts'
import type { Applier, ApplierPair } from './applier.ts'

/** An object as one applier renders it. `object` has no namespace if its kind has none. */
export interface Declared {
  applier: Applier
  applied: AppliedObject
  object: KubeObject
}

/** What the appliers of one cluster have rendered so far. */
export interface RenderedCluster {
  appliers: ReadonlyMap<string, ApplierPair>
  affected: readonly ApplierPair[]
  /** Names an object across revisions and appliers. */
  identity(destination: string | undefined, ref: ObjectRef): string
  /** Empty for an applier that is not rendered, or that fails. */
  objectsOf(applier: Applier | undefined): readonly Declared[]
  owners(side: Side, destination: string | undefined, ref: ObjectRef): readonly Declared[]
  landingOn(side: Side, destination: string | undefined): readonly Declared[]
}

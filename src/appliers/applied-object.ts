import type { Located } from '../kustomize/locate-object.ts'
import type { Pointer } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { Finding } from '../plan/finding.ts'

/** An object as its controller would apply it, with tokens in place of its secrets. */
export interface AppliedObject {
  object: KubeObject
  /** Why the object would be refused or cannot be planned, as known without asking a server. */
  refusal?: Finding | undefined
  /** Where Git declares the object. Absent for one from a chart or from another repository. */
  locate?(): Located | undefined
  /** The template that renders the object, where `locate` gives the template's input. */
  template?: string | undefined
  hook?: string | undefined
  /** The variables that the object uses and that no readable source defines. */
  unsetVariables?: readonly string[] | undefined
  /** The labels and annotations to which the build gives values that are no strings. */
  nonTextMetadata?: readonly Pointer[] | undefined
  /** The data is copied from an unknown object, so it can be neither read nor sent to a server. */
  hasUnknownData?: boolean | undefined
  /** The object is deleted and created again whenever its applier acts. */
  isReplaced?: boolean | undefined
  /** The applier usually leaves drift alone, but this time overwrites edits made in the cluster. */
  revertsEdits?: boolean | undefined
  /** Why the object is refused if another owner has already put it into the cluster. */
  refusalToAdopt?: Finding | undefined
  /** A hook that is deleted before or after each run, and so is never updated. */
  isShortLived?: boolean | undefined
}

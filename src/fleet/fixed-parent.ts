import type { AppliedObject } from '../appliers/applied-object.ts'
import type { Revisions } from '../git/revisions.ts'
import { type Applier, hasErrors, hasFailed } from './applier.ts'

// When a parent fails at the base and builds at the head, the head's children stand in for those
// that the cluster has. These two rules keep that from hiding what the fix itself brings.

/**
 * Whether the files of a parent that fails at the base cannot have declared a child of the head.
 */
export function isBroughtByFix(
  brokenParent: Applier,
  child: AppliedObject,
  { trees }: Revisions,
): boolean {
  const file = child.locate?.()?.file
  const { kind, metadata } = child.object
  if (file === undefined || brokenParent.outlook.mayYield({ kind, name: metadata.name }))
    return false
  // A kustomization that cannot be read hides which files it lists.
  const areAllFilesKnown = brokenParent.inputs.isLocal && brokenParent.inputs.failures.length === 0
  return areAllFilesKnown || !trees.base.files.has(file)
}

/** Why a child is affected although both sides have the head's spec: the fix edits its file. */
export function reasonsFromFix(
  base: Applier | undefined,
  head: Applier | undefined,
  { changedPaths }: Revisions,
): string[] {
  if (!hasErrors(base?.parent) || !head?.parent || hasFailed(head.parent)) return []
  const file = head.declaredAt()?.file
  return file !== undefined && changedPaths.includes(file)
    ? [`${file} changed, and its parent builds again`]
    : []
}

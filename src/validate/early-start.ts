import { documentsOf, isYamlPath } from '../files/tree.ts'
import type { Revisions } from '../git/revisions.ts'
import type { Side } from '../lib/sides.ts'
import { keysIn } from '../manifest/field-path.ts'
import { mapScalars } from '../manifest/json.ts'
import { isKubeObject } from '../manifest/object.ts'
import { LimitError } from '../system/errors.ts'

/** Fields that say how to build or that set an image, and so may come without a real edit. */
const NO_REAL_EDIT = /^(kustomize\.config\.k8s\.io|\S+ \S+ \S+ .*(\$patch|image|patches))/i

/** Each field of each object in the changed files, without its value. */
function fieldsAt({ trees, changedPaths }: Revisions, side: Side): Set<string> {
  const fields = new Set<string>()
  const objects = changedPaths
    .filter(isYamlPath)
    .flatMap((path) => trees[side].files.get(path) ?? [])
    .flatMap(documentsOf)
    .filter(isKubeObject)
    .filter((object) => !('$patch' in object))
  for (const object of objects) {
    const { apiVersion, kind, metadata } = object
    mapScalars(object, (value, pointer) => {
      fields.add(`${apiVersion} ${kind} ${metadata.name} ${keysIn(pointer).join('.')}`)
      return value
    })
  }
  return fields
}

/**
 * Whether the changed files add an object or a field, which a server will surely be asked about.
 * This only decides how early the server starts.
 */
export function addsFields(revisions: Revisions): boolean {
  try {
    const before = fieldsAt(revisions, 'base')
    return [...fieldsAt(revisions, 'head')].some(
      (field) => !before.has(field) && !NO_REAL_EDIT.test(field),
    )
  } catch (error) {
    if (error instanceof LimitError) return false
    throw error
  }
}

import type { Difference } from '../manifest/field-diff.ts'
import { keysIn } from '../manifest/field-path.ts'
import type { KubeObject } from '../manifest/object.ts'
import { diffBuilds } from '../targets/git.ts'
import type { ObjectPair } from '../targets/target.ts'

const IMAGE_FIELD =
  /(^|\.)(image|imageName|image\.(reference|repository|registry)|image\.?(tag|digest)|images(\.[\w-]+)?\.(tag|newTag|newName|digest))$/i
const VERSION_FIELD = /^spec\.(chart\.spec\.version|ref\.(tag|semver|digest|commit))$/
/** Any string is valid here. What the string does shows in other objects. */
const FREE_FIELD = /^spec\.postBuild\.substitute\./
const VERSION_LABEL =
  /(^|\.)metadata\.labels\.(helm\.sh\/chart|chart|(app\.kubernetes\.io\/)?version)$/
const LABEL_VALUE = /^[a-zA-Z0-9]([\w.-]{0,61}[a-zA-Z0-9])?$/

function movesVersion({ path, before, after }: Difference, object: KubeObject): boolean {
  const field = keysIn(path).join('.')
  if (typeof before !== 'string' || typeof after !== 'string' || !/^\S+$/.test(after)) return false
  if (IMAGE_FIELD.test(field)) return true
  if (VERSION_LABEL.test(field)) return LABEL_VALUE.test(after)
  return (
    object.apiVersion.includes('.fluxcd.io/') &&
    (VERSION_FIELD.test(field) || FREE_FIELD.test(field))
  )
}

/** Whether an edit only moves image references, or the versions that go with them. */
export function onlyMovesVersions({ base, head }: Pick<ObjectPair, 'base' | 'head'>): boolean {
  return (
    base !== undefined &&
    diffBuilds(base.object, head.object).every((field) => movesVersion(field, head.object))
  )
}

import { type Difference, diff } from '../manifest/field-diff.ts'
import { at } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'

function isRestriction({ path, before }: Difference): boolean {
  if (path.at(-2) === 'properties') return before !== undefined
  return path.at(-1) !== 'description' && !path.includes('additionalPrinterColumns')
}

/** False for an edit of a definition that only adds fields, descriptions or columns. */
export function mayRefuseMore(base: KubeObject, head: KubeObject): boolean {
  return diff(at(base, 'spec', 'versions'), at(head, 'spec', 'versions')).some(isRestriction)
}

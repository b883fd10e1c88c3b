import type { Located } from '../../kustomize/locate-object.ts'
import { at, isEqual, type Json, type Pointer } from '../../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../../manifest/object.ts'
import type { Leaf } from '../../manifest/positions.ts'
import type { Scope } from '../kind.ts'
import type { Completed } from './copies.ts'
import type { SetRevision } from './expand.ts'
import type { Position } from './faults.ts'
import type { InputOrigin } from './input-sets.ts'

function leavesUnder(located: Located | undefined, pointer: Pointer): Leaf[] {
  const leaves = located?.document?.leaves() ?? []
  return leaves.filter((leaf) => pointer.every((step, index) => leaf.pointer[index] === step))
}

/** A patch may have put the place there, and then the object's own line has to do. */
const atLeaf = (located: Located | undefined, leaf: Leaf | undefined): Located | undefined =>
  located && leaf ? { ...located, line: leaf.line } : located

export function locatePosition(
  located: Located | undefined,
  position: Position | undefined,
): Located | undefined {
  const leaves = position ? leavesUnder(located, position.pointer) : []
  return atLeaf(located, leaves[position?.line ?? 0] ?? leaves.at(-1))
}

const writtenAt = ({ holder, pointer }: InputOrigin): Json => [
  holder.metadata.name,
  at(holder, ...pointer) ?? null,
]

/** Within a set, the value that names the object. */
function locateInput(
  { holder, pointer }: InputOrigin,
  object: KubeObject,
  scope: Scope,
): Located | undefined {
  const located = scope.locate(holder)
  const leaves = leavesUnder(located, pointer)
  const name = `${namespaceOf(object)}/${object.metadata.name}`
  return atLeaf(
    located,
    leaves.find(({ text }) => text.length > 1 && name.includes(text)) ?? leaves[0],
  )
}

/** The input, the copied object or the template that differs at the other revision, and so is why an object does. */
export function locateCause(
  completed: Completed,
  own: SetRevision,
  other: SetRevision | undefined,
): Located | undefined {
  const { object, template, inputs, original } = completed
  const otherInputs = other?.collected.sets.flatMap(({ origins }) => origins.map(writtenAt))
  const newInput =
    otherInputs &&
    inputs.find((origin) => !otherInputs.some((each) => isEqual(each, writtenAt(origin))))
  const id = original ? idOf(refOf(original)) : ''
  const hasNewOriginal = other?.read.has(id) && !isEqual(own.read.get(id), other.read.get(id))
  const elsewhere = newInput
    ? locateInput(newInput, object, own.scope)
    : hasNewOriginal && original && own.scope.locate(original)
  if (elsewhere) return elsewhere
  const located = own.scope.locate(own.object)
  const leaves = leavesUnder(located, template.pointer)
  return atLeaf(located, leaves.find(({ text }) => text === `kind: ${object.kind}`) ?? leaves[0])
}

import type { Located } from '../../kustomize/locate-object.ts'
import { indexBy } from '../../lib/index-by.ts'
import { cached } from '../../lib/memo.ts'
import { at, isEqual, type Pointer, toJsonText } from '../../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../../manifest/object.ts'
import type { Leaf, PlacedDocument } from '../../manifest/positions.ts'
import type { Scope } from '../kind.ts'
import type { Completed } from './copies.ts'
import type { SetRevision } from './expand.ts'
import type { Position } from './faults.ts'
import type { InputOrigin } from './input-sets.ts'

const leavesByPrefix = new WeakMap<PlacedDocument, Map<string, Leaf[]>>()
const writtenInputs = new WeakMap<SetRevision, Set<string>>()

const prefixesOf = ({ pointer }: Leaf): string[] => [
  '',
  ...pointer.map((_, index) => pointer.slice(0, index + 1).join()),
]

function leavesUnder(located: Located | undefined, pointer: Pointer): Leaf[] {
  const document = located?.document
  if (!document) return []
  const index = cached(leavesByPrefix, document, () => indexBy(document.leaves(), prefixesOf))
  return index.get(pointer.join()) ?? []
}

/** If a patch added the field, the file has no such leaf, and the object's own line is used. */
const atLeaf = (located: Located | undefined, leaf: Leaf | undefined): Located | undefined =>
  located && leaf ? { ...located, line: leaf.line } : located

export function locatePosition(
  located: Located | undefined,
  position: Position | undefined,
): Located | undefined {
  const leaves = position ? leavesUnder(located, position.pointer) : []
  return atLeaf(located, leaves[position?.line ?? 0] ?? leaves.at(-1))
}

const writtenAt = ({ holder, pointer }: InputOrigin): string =>
  toJsonText([holder.metadata.name, at(holder, ...pointer) ?? null])

function inputsOf(revision: SetRevision): Set<string> {
  const origins = () => revision.collected.sets.flatMap((set) => set.origins)
  return cached(writtenInputs, revision, () => new Set(origins().map(writtenAt)))
}

/** The line of an input whose value is a part of the object's name. */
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

/** Why an object differs at the other revision: its input, the copied object or its template. */
export function locateCause(
  completed: Completed,
  own: SetRevision,
  other: SetRevision | undefined,
): Located | undefined {
  const { object, template, inputs, original } = completed
  const newInput = other && inputs.find((origin) => !inputsOf(other).has(writtenAt(origin)))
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

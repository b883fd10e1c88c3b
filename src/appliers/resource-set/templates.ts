import { at, isMap, type Json, listAt, type Pointer, textAt } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { placeDocuments } from '../../manifest/positions.ts'
import { describePointer, type Position, refused } from './faults.ts'

/** An entry of `resources`, or a `resourcesTemplate`. */
export interface WrittenTemplate {
  /** The index of its step, or 0 without steps. */
  step: number
  pointer: Pointer
  content: Json
}

/** With the text that the operator renders. */
export interface Template extends WrittenTemplate {
  text: string
}

export const isEntry = ({ content }: WrittenTemplate): boolean => typeof content !== 'string'

function templatesIn(resourceSet: KubeObject, group: Pointer, step: number): WrittenTemplate[] {
  const entries = listAt(resourceSet, ...group, 'resources').map((content, index) => {
    const pointer = [...group, 'resources', index]
    if (isMap(content)) return { step, pointer, content }
    throw refused(
      `${describePointer(pointer)} is not an object`,
      'Move text to resourcesTemplate.',
      { pointer },
    )
  })
  const pointer = [...group, 'resourcesTemplate']
  const content = textAt(resourceSet, ...pointer)
  return content === undefined ? entries : [...entries, { step, pointer, content }]
}

const has = (resourceSet: KubeObject, ...pointer: Pointer): boolean =>
  (at(resourceSet, ...pointer) ?? null) !== null

/**
 * The schemaless definition of the sandbox would let these pass, and a typo would look like "prune
 * everything".
 */
function checkGroup(resourceSet: KubeObject, group: Pointer): void {
  const [resources, text] = ['resources', 'resourcesTemplate'].map(
    (field) => at(resourceSet, ...group, field) ?? null,
  )
  const name = describePointer(group)
  const position = { pointer: group }
  if (resources === null && text === null)
    throw refused(
      `${name} has neither resources nor resourcesTemplate`,
      'Add one, or check its spelling.',
      position,
    )
  if (resources !== null && !Array.isArray(resources))
    throw refused(`${name}.resources is not a list`, 'Start each entry with a dash.', position)
  if (text !== null && typeof text !== 'string')
    throw refused(
      `${name}.resourcesTemplate is not a text`,
      'Write "resourcesTemplate: |".',
      position,
    )
}

/** In the order in which the operator renders them. */
export function templatesOf(resourceSet: KubeObject): WrittenTemplate[] {
  const steps = listAt(resourceSet, 'spec', 'steps').map((_, index) => ['spec', 'steps', index])
  if (
    steps.length > 0 &&
    ['resources', 'resourcesTemplate'].some((field) => has(resourceSet, 'spec', field))
  ) {
    const position = { pointer: ['spec', 'steps'] }
    throw refused(
      'steps stands beside resources or resourcesTemplate',
      'Move those into a step.',
      position,
    )
  }
  return (steps.length > 0 ? steps : [['spec']]).flatMap((group, step) => {
    checkGroup(resourceSet, group)
    return templatesIn(resourceSet, group, step)
  })
}

/**
 * Where the author wrote a character of a template. An entry of `resources` is rendered with its
 * keys sorted.
 */
export function positionIn(template: Template, offset: number | undefined): Position {
  if (offset === undefined) return { pointer: template.pointer }
  const linesBefore = template.text.slice(0, offset).split('\n').slice(0, -1)
  if (!isEntry(template))
    return {
      pointer: template.pointer,
      line: linesBefore.filter((line) => line.trim() !== '').length,
    }
  const leaves = placeDocuments(template.text)[0]?.leaves() ?? []
  const passed = leaves.filter(({ line }) => line <= linesBefore.length + 1)
  const inner = passed.at(-1)?.pointer ?? []
  const ofSameValue = passed.filter(({ pointer }) => pointer.join() === inner.join())
  return { pointer: [...template.pointer, ...inner], line: Math.max(0, ofSameValue.length - 1) }
}

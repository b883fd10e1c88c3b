import type { Sides } from '../../lib/sides.ts'
import { at } from '../../manifest/json.ts'
import { isMisplaced, mayMake } from '../../manifest/makers.ts'
import { idOf } from '../../manifest/object.ts'
import { type Failure, unknowable } from '../../plan/finding.ts'
import type { Release, ValuesSource } from './inputs.ts'

/**
 * helm-controller fails a release whose `valuesFrom` names nothing, and installs nothing. A render
 * without those values would show changes that never happen. An object that Git lacks may have
 * been made by hand, so this holds only for a new entry whose object Git has in the wrong place.
 */
export function misplacedValues({ base, head }: Partial<Sides<Release>>): Failure | undefined {
  if (!head) return undefined
  const former = new Set(base?.valuesFrom.map(({ reference }) => idOf(reference)))
  const namesNothing = ({ entry, reference, object }: ValuesSource): boolean =>
    object === undefined &&
    at(entry, 'optional') !== true &&
    !former.has(idOf(reference)) &&
    head.scope.list(reference.kind).some((other) => isMisplaced(other, reference)) &&
    !head.scope.list().some((other) => mayMake(other, reference))
  const source = head.valuesFrom.find(namesNothing)
  return (
    source &&
    unknowable(
      'unknown-value',
      `The release was not rendered, because Flux changes none of its objects without ${idOf(source.reference)}.`,
      { remedy: 'If the cluster has that object, check the release by hand.' },
    )
  )
}

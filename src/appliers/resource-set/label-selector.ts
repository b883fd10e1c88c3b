import {
  at,
  entriesOf,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  textAt,
} from '../../manifest/json.ts'
import { refused } from './faults.ts'

function meets(requirement: Json, labels: JsonMap): boolean {
  const value = at(labels, textAt(requirement, 'key') ?? '')
  const isListed = value !== undefined && listAt(requirement, 'values').includes(value)
  switch (textAt(requirement, 'operator')) {
    case 'In':
      return isListed
    case 'NotIn':
      return !isListed
    case 'Exists':
      return value !== undefined
    case 'DoesNotExist':
      return value === undefined
    default:
      throw refused('A selector has an unknown operator', 'Use In, NotIn, Exists or DoesNotExist.')
  }
}

/** Kubernetes' label selector. An empty one matches everything. */
export function matchesLabelSelector(selector: Json | undefined, labels: JsonMap): boolean {
  const verdicts = listAt(selector, 'matchExpressions').map((requirement) =>
    meets(requirement, labels),
  )
  return (
    !verdicts.includes(false) &&
    entriesOf(mapAt(selector, 'matchLabels')).every(([key, value]) => at(labels, key) === value)
  )
}

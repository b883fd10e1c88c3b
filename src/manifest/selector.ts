import { goRegExp } from '../lib/go-regexp.ts'
import { at, type Json, type JsonMap, mapAt, textAt } from './json.ts'
import { type KubeObject, refOf, versionOf } from './object.ts'

export class SelectorError extends Error {}

/** Selectors' names are regular expressions that must match the whole text. */
export function matchesWhole(pattern: string | undefined, text: string): boolean {
  if (pattern === undefined) return true
  if (/^[\w-]*$/.test(pattern)) return pattern === text
  // A choice of plain names, such as `(a|b)`, needs no compiling.
  const [, names] = /^\(([\w|-]*)\)$/.exec(pattern) ?? []
  if (names !== undefined) return names.split('|').includes(text)
  // The dots of an API group match themselves too, so equal text needs no compiling.
  if (pattern === text && /^[\w.-]*$/.test(pattern)) return true
  const expression = goRegExp(`^(?:${pattern})$`)
  if (!expression) throw new SelectorError(`${pattern} is not a valid regular expression`)
  return expression.matches(text)
}

function meetsRequirement(requirement: string, labels: JsonMap): boolean {
  const parts =
    /^(!?)\s*([\w./-]+)\s*(?:(==?|!=|<|>)\s*([\w.-]*)|\s(in|notin)\s*\(([^)]*)\))?$/.exec(
      requirement.trim(),
    )
  if (!parts) throw new SelectorError(`${requirement.trim()} is not a valid label selector`)
  const [, absent, key = '', operator, operand, setOperator, set = ''] = parts
  const value = at(labels, key)
  if (setOperator)
    return set.split(',').some((member) => member.trim() === value) === (setOperator === 'in')
  if (operator === '<') return Number(value) < Number(operand)
  if (operator === '>') return Number(value) > Number(operand)
  if (operator) return (value === operand) === (operator !== '!=')
  return (value === undefined) === (absent === '!')
}

function matchesLabels(selector: string | undefined, labels: JsonMap): boolean {
  return (
    selector === undefined ||
    selector.split(/,(?![^(]*\))/).every((requirement) => meetsRequirement(requirement, labels))
  )
}

/**
 * Kustomize's target selector, which `spec.ignore` shares. Without a selector, every object
 * matches.
 */
export function matchesSelector(selector: Json | undefined, object: KubeObject): boolean {
  const { group, kind, name, namespace = '' } = refOf(object)
  const identity = Object.entries({
    group,
    version: versionOf(object.apiVersion),
    kind,
    name,
    namespace,
  })
  return (
    identity.every(([field, text]) => matchesWhole(textAt(selector, field), text)) &&
    matchesLabels(textAt(selector, 'labelSelector'), mapAt(object, 'metadata', 'labels')) &&
    matchesLabels(textAt(selector, 'annotationSelector'), mapAt(object, 'metadata', 'annotations'))
  )
}

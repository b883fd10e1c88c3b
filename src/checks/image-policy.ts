/** How an ImagePolicy ranks tags (image-reflector-controller's internal/policy). */
import { goRegExp } from '../lib/go-regexp.ts'
import { at, textAt } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { asFailure } from '../plan/finding.ts'
import { newestMatching } from '../sources/remote/versions.ts'

/** The part of a tag that the policy compares. Undefined if its filter drops the tag. */
function rankedPartOf({ spec }: KubeObject, tag: string): string | undefined {
  const matcher = goRegExp(textAt(spec, 'filterTags', 'pattern') ?? '')?.matcher(tag)
  if (!matcher) return tag
  if (!matcher.find()) return undefined
  const extract = textAt(spec, 'filterTags', 'extract')
  const groups = matcher.pattern().namedGroups()
  const expand = (_: string, name: string): string => {
    const index = /^\d+$/.test(name) ? Number(name) : groups[name]
    return index !== undefined && index <= matcher.groupCount() ? (matcher.group(index) ?? '') : ''
  }
  return extract ? extract.replace(/\$\{?(\w+)\}?/g, expand) : tag
}

/** The part that the policy would choose among some. Null if the policy cannot be evaluated. */
function choiceAmong({ spec }: KubeObject, parts: string[]): string | undefined | null {
  const range = textAt(spec, 'policy', 'semver', 'range')
  if (range !== undefined) {
    try {
      return newestMatching(parts, range)
    } catch (error) {
      asFailure(error)
      return null
    }
  }
  const isNumerical = at(spec, 'policy', 'numerical') !== undefined
  const sorted = isNumerical ? parts.toSorted((a, b) => Number(a) - Number(b)) : parts.toSorted()
  const order = textAt(spec, 'policy', isNumerical ? 'numerical' : 'alphabetical', 'order')
  return order === 'desc' ? sorted[0] : sorted.at(-1)
}

export function allowsTag(policy: KubeObject, tag: string): boolean {
  const part = rankedPartOf(policy, tag)
  return part !== undefined && choiceAmong(policy, [part]) !== undefined
}

/** Whether the policy chooses the first tag while the registry has both. */
export function prefersTag(policy: KubeObject, first: string, second: string): boolean {
  const [one, other] = [first, second].map((tag) => rankedPartOf(policy, tag))
  if (one === undefined || other === undefined || one === other) return false
  return choiceAmong(policy, [one, other]) === one
}

import { overlaps, toFieldPath } from '../manifest/field-path.ts'
import { at, type Json, type JsonMap, listAt, type Pointer, textsAt, withValue } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { matchesSelector, SelectorError } from '../manifest/selector.ts'
import { parseYaml, YamlError } from '../manifest/yaml.ts'
import { failed } from '../plan/finding.ts'
import { UserError } from '../system/errors.ts'
import type { Difference } from './field-diff.ts'

function parsePointer(text: string): Pointer {
  return text
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
}

/** The places in an object that rules shaped like `spec.ignore` name. */
export function ignoredPointers(rules: readonly Json[], object: KubeObject): Pointer[] {
  try {
    return rules
      .filter((rule) => matchesSelector(at(rule, 'target'), object))
      .flatMap((rule) => textsAt(rule, 'paths').map(parsePointer))
  } catch (error) {
    throw error instanceof SelectorError
      ? failed('invalid-manifest', `An ignore rule is invalid: ${error.message}. Mend its target.`)
      : error
  }
}

export function withoutPointers(view: JsonMap, pointers: readonly Pointer[]): JsonMap {
  return pointers.reduce((result, pointer) => withValue(result, pointer, undefined) ?? {}, view)
}

export function isCovered({ path }: Difference, pointers: readonly Pointer[], objects: readonly KubeObject[]): boolean {
  return pointers.some((pointer) => {
    const indexed = pointer.map((step) => (/^\d+$/.test(String(step)) ? Number(step) : step))
    return (
      pointer.length <= path.length &&
      [pointer, indexed, ...objects.map((object) => toFieldPath(object, indexed))].some((candidate) =>
        overlaps(candidate, path),
      )
    )
  })
}

/** The file of `--ignore`: a list of rules, bare or under `ignore` or `spec.ignore`. */
export function parseIgnoreFile(name: string, text: string): Json[] {
  const fail = (problem: string): never => {
    throw new UserError(
      `${name} is not a valid ignore file: ${problem}. Write a list of rules, each with "paths" and an optional "target".`,
    )
  }
  try {
    const document = parseYaml(text)[0] ?? []
    const rules =
      [document, at(document, 'ignore'), at(document, 'spec', 'ignore')].find(Array.isArray) ?? fail('it is not a list')
    for (const [index, rule] of rules.entries()) {
      const paths = listAt(rule, 'paths')
      if (paths.length === 0 || !paths.every((path) => typeof path === 'string' && /^(\/|$)/.test(path)))
        fail(`the paths of rule ${index + 1} must be JSON Pointers such as /spec/replicas`)
      for (const [field, pattern] of Object.entries(at(rule, 'target') ?? {}))
        matchesSelector({ [field]: pattern }, { apiVersion: 'v1', kind: '', metadata: { name: '' } })
    }
    return rules
  } catch (error) {
    if (error instanceof YamlError) fail(`${error.message} at line ${error.line}`)
    if (error instanceof SelectorError) fail(error.message)
    throw error
  }
}

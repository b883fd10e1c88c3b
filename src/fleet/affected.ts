import { displayPath, type Inputs, isPartial } from '../kustomize/inputs.ts'
import { outlineOf } from '../kustomize/may-yield.ts'
import { escapeRegExp } from '../lib/glob.ts'
import { isEqual } from '../manifest/json.ts'
import { idOf } from '../manifest/object.ts'
import type { Unit } from './applier.ts'

const NAMED_FILES = 5

function fileReasons(base: Inputs, head: Inputs): string[] {
  const paths = [...new Set([...base.files.keys(), ...head.files.keys()])].filter(
    (path) => base.files.get(path)?.file?.id !== head.files.get(path)?.file?.id,
  )
  const reasons = paths.sort().map((path) => {
    if (!head.files.get(path)?.file) return `${displayPath(base, path)} is no longer read`
    return `${displayPath(head, path)} ${base.files.get(path)?.file ? 'changed' : 'is newly read'}`
  })
  return reasons.length > NAMED_FILES
    ? [...reasons.slice(0, NAMED_FILES), `${reasons.length - NAMED_FILES} more files changed`]
    : reasons
}

function variableReasons(base: Unit, head: Unit): string[] {
  const [before, after] = [base.variables, head.variables]
  if (before.key === after.key) return []
  if (before.failure?.message !== after.failure?.message) return ['its variables are invalid or missing']
  const mayUse = (text: string | RegExp): boolean =>
    isPartial(head.localInputs) || outlineOf(head.localInputs).mentions(text)
  const names = [...new Set([...before.values.keys(), ...after.values.keys()])]
    .filter((name) => before.values.get(name)?.identity !== after.values.get(name)?.identity)
    .filter((name) => mayUse(new RegExp(`\\$\\{#?${escapeRegExp(name)}(?!\\w)`)))
  const rules = ({ active, strict, unknownSources }: Unit['variables']): string =>
    JSON.stringify([active, strict, unknownSources.map(idOf)])
  return [
    ...names.sort().map((name) => `the variable ${name} changed`),
    ...(rules(before) !== rules(after) && mayUse('$') ? ['the rules of its substitution changed'] : []),
  ]
}

/** Why a Kustomization must be planned. Empty if its spec, its files and the variables that it uses are unchanged. */
export function reasonsFor(base: Unit | undefined, head: Unit | undefined): string[] {
  if (!base || !head) return [base ? 'it is removed' : 'it is new']
  const spec =
    base.definition === head.definition || isEqual(base.definition.spec, head.definition.spec)
      ? []
      : ['its spec changed']
  const inputs = base.localInputs.key === head.localInputs.key ? [] : fileReasons(base.localInputs, head.localInputs)
  const source =
    base.localInputs.key !== head.localInputs.key && inputs.length + spec.length === 0 ? ['its source changed'] : []
  return [...spec, ...inputs, ...source, ...variableReasons(base, head)]
}

import {
  at,
  child,
  isMap,
  type Json,
  listAt,
  mapScalars,
  type Pointer,
  textAt,
  textsAt,
  withValue,
} from '../manifest/json.ts'
import { isSecret, type KubeObject } from '../manifest/object.ts'
import { matchesWhole } from '../manifest/selector.ts'
import type { Vault } from './vault.ts'

/** The targets of a kustomize replacement, if it may read a Secret's value. */
export function secretTargetsOf(replacement: Json): Json[] {
  const readsSecret = (textAt(replacement, 'source', 'kind') ?? 'Secret') === 'Secret'
  return readsSecret && /^\.?(data|stringData)\b/.test(textAt(replacement, 'source', 'fieldPath') ?? '')
    ? listAt(replacement, 'targets')
    : []
}

function splitFieldPath(path: string): string[] {
  return (path.match(/\[[^\]]*\]|(?:\\\.|[^.])+/g) ?? []).map((step) =>
    step.replace(/^\[(.*)\]$/, '$1').replaceAll('\\.', '.'),
  )
}

function follow(value: Json | undefined, steps: string[], pointer: Pointer): Pointer[] {
  const [step, ...rest] = steps
  if (value === undefined) return []
  // A path may go on into JSON or YAML inside a string; the whole string is then the target.
  if (step === undefined || typeof value !== 'object' || value === null) return [pointer]
  if (isMap(value)) return follow(child(value, step), rest, [...pointer, step])
  const [key = '', wanted] = step.split('=')
  return value.flatMap((item, index) => {
    const isChosen =
      wanted === undefined
        ? step === '*' || Number(step) === index
        : key === '' || matchesWhole(`.*(?:${wanted}).*`, String(child(item, key)))
    return isChosen ? follow(item, rest, [...pointer, index]) : []
  })
}

/** Hides the fields that replacements fill from a Secret, whole or in part. The Secret itself may not be in the output. */
export function concealCopies(object: KubeObject, targets: readonly Json[], vault: Vault): KubeObject {
  if (targets.length === 0 || isSecret(object)) return object
  const pointers = targets
    .filter((target) => matchesWhole(textAt(target, 'select', 'kind'), object.kind))
    // Later overlays may have added a prefix or a suffix to the name.
    .filter((target) => matchesWhole(`.*(?:${textAt(target, 'select', 'name') ?? ''}).*`, object.metadata.name))
    .flatMap((target) => (at(target, 'fieldPaths') ? textsAt(target, 'fieldPaths') : ['metadata.name']))
    .flatMap((path) => follow(object, splitFieldPath(path), []))
  const hide = (value: Json): Json => {
    if (value === null || vault.entry(value)) return value
    const type = typeof value === 'number' ? 'number' : typeof value === 'boolean' ? 'boolean' : undefined
    return vault.conceal({ secret: true, value: String(value), type })
  }
  return pointers.reduce(
    (result, pointer) => withValue(result, pointer, mapScalars(at(result, ...pointer) ?? null, hide)),
    object,
  )
}

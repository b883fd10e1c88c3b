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

function readsSecret(replacement: Json): boolean {
  const kind = textAt(replacement, 'source', 'kind') ?? 'Secret'
  return kind === 'Secret' && /^\.?(data|stringData)\b/.test(textAt(replacement, 'source', 'fieldPath') ?? '')
}

/** The targets of the kustomize replacements that may carry a Secret's value, directly or from one another. */
export function secretTargetsOf(replacements: readonly Json[]): Json[] {
  const tainted = new Set(replacements.filter(readsSecret))
  for (const replacement of tainted) {
    const written = listAt(replacement, 'targets').flatMap((target) => textsAt(target, 'fieldPaths'))
    for (const other of replacements)
      if (written.includes(textAt(other, 'source', 'fieldPath') ?? '')) tainted.add(other)
  }
  return [...tainted].flatMap((replacement) => listAt(replacement, 'targets'))
}

/** Kustomize's `vars` leave no trace of where they were used, so any text that holds one of the secrets is hidden. */
export function concealMentions(object: KubeObject, plaintexts: readonly string[], vault: Vault): KubeObject {
  const forms = plaintexts
    .filter((text) => text.length > 2)
    .flatMap((text) => [text, Buffer.from(text).toString('base64')])
  return mapScalars(object, (value, pointer) => {
    const mentions =
      typeof value === 'string' &&
      pointer.length > 1 &&
      !(pointer[0] === 'metadata' && pointer.length === 2) &&
      !vault.entry(value)
    return mentions && forms.some((form) => value.includes(form)) ? vault.conceal({ secret: true, value }) : value
  }) as KubeObject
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

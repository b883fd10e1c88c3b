import { type FieldPath, valueAtPath } from '../manifest/field-path.ts'
import { at, isMap, type Json, type JsonMap, listAt, mapAt, textAt } from '../manifest/json.ts'
import { matchesWhole, SelectorError } from '../manifest/selector.ts'
import type { Hidden } from './vault.ts'

/** Whether something is, or writes into, a Secret. */
export type Certainty = 'yes' | 'maybe' | 'no'

/** What the way from the root says about one place in a document. */
export interface SecretPlace {
  /** Everything at and below this place is a Secret's value. */
  secret?: Exclude<Certainty, 'no'> | undefined
  /** For a patch: whether its target is a Secret. Without a target, its own kind decides. */
  patchesSecret?: Certainty | undefined
  /** The values are a generator's `KEY=value` literals. */
  isPair?: boolean
  /** The text is one argument of a command that creates a Secret. */
  isInCommand?: boolean
  /** The nearest map key above, in lower case. */
  under?: string | undefined
}

/** A stretch of a text that is secret. */
export interface Span extends Pick<Hidden, 'type' | 'uncertain'> {
  start: number
  end: number
  /** The span starts with the key of a `KEY=value`. */
  isPair?: boolean | undefined
}

export const PUBLIC_SECRET_FIELDS = new Set(['apiVersion', 'kind', 'metadata', 'type', 'immutable'])

/** A typo in the kind must not unmask a Secret. */
export const isSecretKind = (kind: string | undefined): boolean => /^secrets?$/i.test(kind ?? '')

function mayMatch(pattern: string | undefined, text: string): boolean {
  try {
    return matchesWhole(pattern, text)
  } catch (error) {
    if (error instanceof SelectorError) return true
    throw error
  }
}

/** Whether a patch's target selects Secrets. A name or a label may belong to one. */
export function targetsSecret(target: Json | undefined): Certainty | undefined {
  if (!isMap(target)) return undefined
  const kind = textAt(target, 'kind')
  if (isSecretKind(kind)) return 'yes'
  // A kind is capitalised. Anything else is a pattern or a variable.
  const isOtherKind = kind !== undefined && /^[A-Z]/.test(kind) && !mayMatch(kind, 'Secret')
  return isOtherKind || !mayMatch(textAt(target, 'group'), '') ? 'no' : 'maybe'
}

/** The place of the value that a JSON patch writes to `path`. */
function placeOfOperation(path: string, patchesSecret: Certainty = 'maybe'): SecretPlace {
  const steps = path.toLowerCase().split('/').filter(Boolean)
  if (steps.includes('stringdata')) return { secret: 'yes' }
  if (steps[0] === 'data' && patchesSecret !== 'no') return { secret: patchesSecret }
  // An item of a list that has `data` is an object inside the target, of a kind that the patch does
  // not tell.
  if (/\/\d+\/data(\/|$)/.test(path)) return { secret: 'maybe' }
  if (steps.length === 0) return { patchesSecret }
  return steps.at(-1) === 'patch' ? { patchesSecret: 'maybe' } : { under: steps.at(-1) }
}

function isValueOfSecret(holder: JsonMap, key: string): boolean {
  if (!isSecretKind(textAt(holder, 'kind'))) return false
  // A reference to a Secret has no metadata. In a manifest, a misspelled field still holds secrets.
  const isManifest = isMap(holder.metadata) && !textAt(holder, 'apiVersion')?.includes('.')
  return key.toLowerCase() === 'data' || (isManifest && !PUBLIC_SECRET_FIELDS.has(key))
}

/** A template or a variable fills the kind in. In a text, an expression is blanked with `x`. */
const hasOpenKind = (holder: JsonMap): boolean =>
  /^(\{\{|<<|\$\{|x{5}x*$)/.test(textAt(holder, 'kind') ?? '')

/**
 * The place of one field of a map that stands at `place`. The items of a list share the list's
 * place.
 */
export function placeOfField(holder: JsonMap, key: string, place: SecretPlace): SecretPlace {
  if (place.secret) return place
  const field = key.toLowerCase()
  const isSchema = place.under === 'properties'
  if ((field === 'stringdata' && !isSchema) || isValueOfSecret(holder, key))
    return { secret: 'yes' }
  if (field === 'data' && place.patchesSecret && place.patchesSecret !== 'no')
    return { secret: place.patchesSecret }
  const isAimless = place.under === 'patch' && !place.patchesSecret && holder.kind === undefined
  if (field === 'data' && (isAimless || hasOpenKind(holder))) return { secret: 'maybe' }
  if (
    field === 'literals' &&
    (place.under === 'secretgenerator' || holder.kind === 'SecretGenerator')
  )
    return { secret: 'yes', isPair: true }
  if (field === 'value' && holder.op !== undefined && typeof holder.path === 'string')
    return placeOfOperation(holder.path, place.patchesSecret)
  if (
    field === 'sourcevalue' &&
    listAt(holder, 'targets').some((each) => targetsSecret(at(each, 'select')) === 'yes')
  )
    return { secret: 'yes' }
  if (field === 'patch' || field === 'jsonop')
    return { patchesSecret: targetsSecret(at(holder, 'target')), under: 'patch' }
  return { under: field }
}

export function placeAt(root: Json, path: FieldPath): SecretPlace {
  let holder: Json | undefined = root
  let place: SecretPlace = {}
  for (const step of path) {
    if (typeof step === 'string') place = placeOfField(mapAt(holder), step, place)
    holder = valueAtPath(holder, [step])
  }
  return place
}

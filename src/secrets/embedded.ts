import { cached } from '../lib/memo.ts'
import { entriesOf, isMap, type Json, mapScalars, type Scalar } from '../manifest/json.ts'
import { resolvePlainScalar } from '../manifest/scalars.ts'
import { isSecretCommand } from './commands.ts'
import { placeOfField, type SecretPlace, type Span } from './places.ts'
import { rememberingSearch, replaceSpans, secretSpansIn } from './spans.ts'
import { withoutCode } from './templates.ts'
import { typeOf, type Vault } from './vault.ts'

type ReplaceSpan = (source: string, span: Span) => string

function replaceInScalar(
  value: Scalar,
  place: SecretPlace,
  replace: ReplaceSpan,
  search: typeof secretSpansIn,
): Scalar {
  if (value === null || value === '' || (typeof value !== 'string' && !place.secret)) return value
  const text = String(value)
  const spans = place.secret
    ? [
        {
          start: 0,
          end: text.length,
          type: typeOf(value),
          uncertain: place.secret === 'maybe' || undefined,
        },
      ]
    : search(text, place)
  return spans.length === 0 ? value : replaceSpans(text, withoutCode(spans, text), replace)
}

/**
 * Replaces the values of every Secret and every patch of one, as data or as text. What holds none
 * is not copied.
 */
export function replaceEmbedded(
  value: Json,
  replace: ReplaceSpan,
  place: SecretPlace = {},
  search = secretSpansIn,
): Json {
  if (Array.isArray(value)) {
    const itemPlace = isSecretCommand(value) ? { ...place, isInCommand: true } : place
    const items = value.map((item) => replaceEmbedded(item, replace, itemPlace, search))
    return items.every((item, index) => item === value[index]) ? value : items
  }
  if (!isMap(value)) return replaceInScalar(value, place, replace, search)
  const fields = entriesOf(value).map(([key, item]) => {
    // Without quotes, a comma makes a key of the rest of a value, as in `{password: ab,REST}`.
    const isPiece = place.secret && item === null
    const name = isPiece ? String(replaceInScalar(key, { secret: 'maybe' }, replace, search)) : key
    return [name, replaceEmbedded(item, replace, placeOfField(value, key, place), search)] as const
  })
  return fields.every(([key, item]) => item === value[key]) ? value : Object.fromEntries(fields)
}

const searches = new WeakMap<Vault, typeof secretSpansIn>()

/**
 * Other kinds carry a Secret's values too: a ResourceSet, a chart's extra objects, a file in a
 * ConfigMap, or a patch. Each value becomes a token where it stands, so the text around it still
 * reads, parses and renders.
 */
export function concealEmbedded<T extends Json>(
  holder: T,
  vault: Vault,
  place: SecretPlace = {},
): T {
  const conceal: ReplaceSpan = (value, { type, uncertain }) =>
    vault.entry(value)
      ? value
      : vault.conceal({ secret: true, embedded: true, value, type, uncertain })
  return replaceEmbedded(holder, conceal, place, cached(searches, vault, rememberingSearch)) as T
}

function revealed(value: Scalar, vault: Vault): Scalar {
  if (typeof value !== 'string') return value
  const text = vault.replaceTokens(value, (hidden, token) =>
    hidden.embedded ? String(revealed(hidden.value ?? '', vault)) : token,
  )
  const whole = vault.entry(value)
  return whole?.embedded && whole.type ? resolvePlainScalar(text) : text
}

/**
 * Undoes `concealEmbedded` exactly. Other tokens stay. Whatever is made of the result must be
 * sealed in turn.
 */
export function withEmbeddedRevealed<T extends Json>(holder: T, vault: Vault): T {
  return vault.hasTokens(holder)
    ? (mapScalars(
        holder,
        (value) => revealed(value, vault),
        (key) => String(revealed(key, vault)),
      ) as T)
    : holder
}

/** Kustomize needs the text of a hidden patch. What it makes of it is sealed in turn. */
export function withPatchesRevealed<T extends Json>(holder: T, vault: Vault): T {
  if (!vault.hasTokens(holder)) return holder
  return mapScalars(holder, (value, pointer) => {
    if (!pointer.includes('patch')) return value
    // A patch that holds ciphertext is hidden whole.
    const whole = vault.entry(value)
    const isHiddenWhole = whole?.value !== undefined && !whole.embedded && !whole.template
    return isHiddenWhole ? (whole.value as string) : revealed(value, vault)
  }) as T
}

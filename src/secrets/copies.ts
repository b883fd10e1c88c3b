import { groupBy } from '../lib/collections.ts'
import { at, type Json, mapScalars, type Pointer, type Scalar, textAt } from '../manifest/json.ts'
import { namespaceOf } from '../manifest/object.ts'
import { tryParseYaml } from '../manifest/yaml.ts'
import { replaceEmbedded } from './embedded.ts'
import { STAND_IN } from './stand-in.ts'
import { typeOf, type Vault } from './vault.ts'

/** A second run of a build, with a stand-in for every secret. */
export interface StandInBuild {
  /** Undefined if it failed. */
  documents: string[] | undefined
  /** What was replaced. */
  secrets: string[]
}

/** The parts of a secret field that are known to be public. */
export interface PublicEnds {
  prefix: string
  suffix: string
}

/** The secret fields of one document, by `keyOfPointer`. */
export type SecretFields = Map<string, PublicEnds>

export const WHOLE: PublicEnds = { prefix: '', suffix: '' }
const keyOfPointer = (pointer: Pointer): string => JSON.stringify(pointer)

/** A generated Secret's name, and every reference to it, ends in a hash of its values. */
const withoutHashes = (text: string): string => text.replace(/-[2456789bcdfghkmt]{10}\b/g, '')
const kindOf = (document: Json): string =>
  `${textAt(document, 'apiVersion')} ${textAt(document, 'kind')}`
const identityOf = (document: Json): string =>
  withoutHashes(
    `${kindOf(document)} ${namespaceOf(document)} ${textAt(document, 'metadata', 'name')}`,
  )

/** Sealing hides these values anyway, and leaves the text around them. */
const withoutEmbedded = (document: Json): Json => replaceEmbedded(document, () => '')

export function fieldsWhere(
  document: Json,
  test: (value: Scalar, pointer: Pointer) => PublicEnds | undefined,
): SecretFields {
  const fields: SecretFields = new Map()
  mapScalars(document, (value, pointer) => {
    const ends = value === null ? undefined : test(value, pointer)
    if (ends) fields.set(keyOfPointer(pointer), ends)
    return null
  })
  return fields
}

function differences(document: Json, twin: Json): SecretFields {
  const other = withoutEmbedded(twin)
  return fieldsWhere(withoutEmbedded(document), (value, pointer) => {
    const withStandIns = at(other, ...pointer)
    if (
      withStandIns !== undefined &&
      withoutHashes(String(value)) === withoutHashes(String(withStandIns))
    )
      return undefined
    const [prefix = '', ...rest] = String(withStandIns).split(STAND_IN)
    return rest.length > 0 ? { prefix, suffix: rest.at(-1) ?? '' } : WHOLE
  })
}

function mentions(document: Json, secrets: readonly string[]): SecretFields {
  // Kustomize wraps long base64.
  const compact = (text: string): string => text.replace(/\s/g, '')
  const forms = secrets
    .flatMap((secret) => [compact(secret), Buffer.from(secret).toString('base64')])
    .filter(Boolean)
  const holds = (text: string): boolean =>
    forms.some((form) => (form.length > 3 ? text.includes(form) : text === form))
  return fieldsWhere(withoutEmbedded(document), (value, [top]) =>
    top !== 'apiVersion' && top !== 'kind' && holds(compact(String(value))) ? WHOLE : undefined,
  )
}

/**
 * Finds what kustomize's replacements and vars copied from a secret: whatever differs in the run
 * with stand-ins, wherever an overlay has moved it. An object without a sure twin there is searched
 * for the values instead.
 */
export function copyFinder({
  documents = [],
  secrets,
}: StandInBuild): (document: Json) => SecretFields {
  const twins = groupBy(documents.flatMap(tryParseYaml), identityOf)
  return (document) => {
    const [twin, second] = twins.get(identityOf(document)) ?? []
    return twin && !second ? differences(document, twin) : mentions(document, secrets)
  }
}

export function concealFields<T extends Json>(object: T, fields: SecretFields, vault: Vault): T {
  if (fields.size === 0) return object
  return mapScalars(object, (value, pointer) => {
    const ends = fields.get(keyOfPointer(pointer))
    if (!ends || value === null || vault.entry(value)) return value
    const text = String(value)
    const fits =
      text.startsWith(ends.prefix) && text.slice(ends.prefix.length).endsWith(ends.suffix)
    const { prefix, suffix } = fits ? ends : WHOLE
    const secret = text.slice(prefix.length, text.length - suffix.length)
    return prefix + vault.conceal({ secret: true, value: secret, type: typeOf(value) }) + suffix
  }) as T
}

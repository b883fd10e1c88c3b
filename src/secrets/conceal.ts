import { isUtf8 } from 'node:buffer'
import { hasPolicy } from '../manifest/flux.ts'
import {
  at,
  entriesOf,
  isMap,
  type Json,
  type JsonMap,
  mapAt,
  mapScalars,
  mapText,
  textAt,
  toJsonText,
  withValue,
} from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { errorFinding, type Finding, uncheckedFinding } from '../plan/finding.ts'
import { concealEmbedded } from './embedded.ts'
import { isSecretKind, PUBLIC_SECRET_FIELDS } from './places.ts'
import {
  concealCiphertexts,
  hasCiphertext,
  isCiphertext,
  withoutSopsMetadata,
  wouldEncrypt,
} from './sops.ts'
import { typeOf, type Vault } from './vault.ts'

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'

export interface Sealed {
  object: KubeObject
  /**
   * Why Flux would refuse the object, or why it cannot be planned. Known without asking a server.
   */
  refusal?: Finding | undefined
}

/**
 * Where ciphertext gets decrypted: nowhere, in documents with SOPS metadata, or also in patches and
 * generator files.
 */
export type Decryption = 'nowhere' | 'documents' | 'anywhere'

const METADATA_FIELDS =
  /^(name|namespace|generateName|labels|annotations|finalizers|ownerReferences|creationTimestamp|resourceVersion|uid)$/

/** A typo in the kind or the API version must not unmask a Secret. */
function looksLikeSecret(object: KubeObject): boolean {
  return (
    object.stringData !== undefined ||
    (isSecretKind(object.kind) && !object.apiVersion.includes('.'))
  )
}

/** Tools keep a copy of what they applied in an annotation, some of them compressed. */
const COPY_OF_OBJECT = /applied|original|^(string)?data$/i
const VALID_KEY = /^[\w.-]+$/

const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/

function decodeBase64(encoded: string): Buffer | undefined {
  const compact = encoded.replace(/[\r\n]/g, '')
  return compact.length % 4 === 0 && BASE64.test(compact)
    ? Buffer.from(compact, 'base64')
    : undefined
}

/**
 * SOPS fails on a plain value inside a section that it encrypted, as happens when a patch adds one.
 */
function plaintextAmongCiphertext(object: KubeObject): string | undefined {
  const sections =
    /^\^?\(?([\w|]+)\)?\$?$/
      .exec(textAt(object, 'sops', 'encrypted_regex') ?? '')?.[1]
      ?.split('|') ?? []
  let found: string | undefined
  mapScalars({ ...object, sops: undefined }, (value, pointer) => {
    if (
      typeof value === 'string' &&
      value !== '' &&
      !isCiphertext(value) &&
      sections.includes(String(pointer[0]))
    )
      found ??= pointer.join('.')
    return value
  })
  return found
}

/** A value that was typed into an encrypted section is as secret as its neighbours. */
function concealUnencrypted(
  object: KubeObject,
  settings: Json | undefined,
  vault: Vault,
): KubeObject {
  if (!textAt(settings, 'encrypted_regex')) return object
  return mapScalars(object, (value, pointer) =>
    value && !hasCiphertext(String(value)) && wouldEncrypt(settings, pointer)
      ? vault.conceal({ secret: true, value: String(value), type: typeOf(value) })
      : value,
  ) as KubeObject
}

class Sealer {
  refusal: Finding | undefined
  sawCiphertext = false
  /** A value that is one ciphertext, as opposed to a whole SOPS file inside a value. */
  sawEncryptedValue = false
  readonly #vault: Vault

  constructor(vault: Vault) {
    this.#vault = vault
  }

  #decrypted(text: string): string {
    this.sawCiphertext = true
    this.sawEncryptedValue ||= isCiphertext(text)
    return concealCiphertexts(withoutSopsMetadata(text), this.#vault)
  }

  /**
   * Any string of any kind of object. A whole SOPS file in one is applied as it is, but never
   * shown.
   */
  text(text: string): string {
    if (!hasCiphertext(text)) return text
    return isCiphertext(text)
      ? this.#decrypted(text)
      : this.#vault.conceal({ secret: true, value: text })
  }

  #refuse(field: string, problem: string): void {
    this.refusal ??= errorFinding('invalid-manifest', `${field} ${problem}`)
  }

  secretValue(section: string, key: string, value: Json): string {
    const conceal = (text: string, encoding: 'text' | 'base64'): string =>
      this.#vault.conceal({ secret: true, value: text, encoding })
    if (value === null) return conceal('', 'text')
    const text =
      typeof value !== 'string'
        ? toJsonText(value)
        : isCiphertext(value)
          ? this.#decrypted(value)
          : value
    if (typeof value !== 'string' || this.#vault.entry(text)?.type)
      this.#refuse(
        `${section}.${key}`,
        'is not a string, so the API server refuses the Secret. Put the value in quotes.',
      )
    if (section === 'stringData') return conceal(text, 'text')
    if (this.#vault.hasTokens(text)) return conceal(text, 'base64')
    const bytes = decodeBase64(text)
    if (!bytes)
      this.#refuse(
        `data.${key}`,
        'is not valid base64, so the API server refuses the Secret. Encode the value, or move it to stringData.',
      )
    if (!bytes || !isUtf8(bytes)) return conceal(text, 'base64')
    return conceal(
      hasCiphertext(bytes.toString()) ? this.#decrypted(bytes.toString()) : bytes.toString(),
      'text',
    )
  }

  /** As Flux does, this moves `stringData` into `data`, where it wins. */
  secret(secret: KubeObject): KubeObject {
    const { data, stringData, ...rest } = secret
    const values: JsonMap = Object.create(null)
    for (const [section, map] of entriesOf({ data, stringData })) {
      if (map !== null && !isMap(map)) this.#refuse(section, 'must be a map of keys to values.')
      for (const [written, value] of entriesOf(mapAt(map))) {
        // What cannot be a key is probably a piece of a value, cut off at a colon or an `=`.
        const key = VALID_KEY.test(written)
          ? written
          : this.#vault.conceal({ secret: true, value: written })
        values[key] = this.secretValue(section, key, value)
      }
    }
    // A misspelled `stringData` still holds secrets.
    const sealedRest = mapScalars(rest, (value, [top, field, key]) => {
      const isPublic =
        top === 'metadata'
          ? METADATA_FIELDS.test(String(field)) && !COPY_OF_OBJECT.test(String(key))
          : PUBLIC_SECRET_FIELDS.has(String(top))
      if (isPublic)
        return typeof value === 'string' ? concealEmbedded(this.text(value), this.#vault) : value
      return this.#vault.conceal({ secret: true, value: String(value) })
    }) as KubeObject
    return Object.keys(values).length > 0 ? { ...sealedRest, data: { ...values } } : sealedRest
  }
}

/** Swaps every Secret value and everything that SOPS encrypted for tokens. No key is needed. */
export function seal(built: KubeObject, vault: Vault, decryption: Decryption): Sealed {
  const secret = looksLikeSecret(built)
  if (!secret && !hasCiphertext(toJsonText(built))) return { object: concealEmbedded(built, vault) }
  const decrypts = decryption !== 'nowhere'
  // An encrypted env file that is not decrypted brings its metadata along as keys.
  const metadataKeys = Object.keys(mapAt(built, 'data')).filter(
    (key) => key.startsWith('sops_') && at(built, 'data', 'sops_mac'),
  )
  const object = metadataKeys.reduce(
    (result, key) => withValue(result, ['data', key], undefined),
    built,
  )
  const sealer = new Sealer(vault)
  const isEncrypted = at(object, 'sops', 'mac') !== undefined
  // A SopsSecret is decrypted by an operator of its own, which needs the metadata.
  const appliedEncrypted =
    hasPolicy(object, 'decrypt', 'disabled') || (object.kind === 'SopsSecret' && !decrypts)
  if (appliedEncrypted && !secret) {
    const hide = (value: Json): string => vault.conceal({ secret: true, value: String(value) })
    const hidden = mapScalars(object, (value, [top]) =>
      typeof value === 'string' && (top === 'sops' || hasCiphertext(value)) ? hide(value) : value,
    )
    return { object: concealEmbedded(hidden as KubeObject, vault) }
  }
  const bare = isEncrypted ? withValue(object, ['sops'], undefined) : object
  const sealed = secret
    ? sealer.secret(bare)
    : concealEmbedded(
        mapText(concealUnencrypted(bare, object.sops, vault), (each) => sealer.text(each)),
        vault,
      )
  if (
    decryption === 'documents' &&
    sealer.sawEncryptedValue &&
    !isEncrypted &&
    !appliedEncrypted &&
    metadataKeys.length === 0
  ) {
    const message =
      'It holds SOPS ciphertext but no sops block, so Flux applies the ciphertext as the value. Restore the block, or encrypt the file again.'
    return { object: sealed, refusal: errorFinding('sops-without-decryption', message) }
  }
  return {
    object: sealed,
    refusal:
      (appliedEncrypted
        ? undefined
        : sopsRefusal(object, sealer.sawCiphertext || isEncrypted, decrypts)) ?? sealer.refusal,
  }
}

function sopsRefusal(
  object: KubeObject,
  isEncrypted: boolean,
  decrypts: boolean,
): Finding | undefined {
  if (!isEncrypted) return undefined
  if (!decrypts) {
    const message =
      'It is encrypted with SOPS, but its Kustomization does not decrypt. Set spec.decryption.provider to sops.'
    return errorFinding('sops-without-decryption', message)
  }
  if ([object.apiVersion, object.kind, object.metadata.name].some(isCiphertext)) {
    return uncheckedFinding(
      'unknown-value',
      'Its kind or name is encrypted, so it cannot be planned. Encrypt only its values, with --encrypted-regex.',
    )
  }
  const plain = plaintextAmongCiphertext(object)
  if (plain === undefined) return undefined
  return errorFinding(
    'invalid-manifest',
    `${plain} is plain text inside an encrypted section, so decryption fails. Add it with sops, not by hand or by a patch.`,
  )
}

import { goRegExp } from '../lib/go-regexp.ts'
import { isMap, type Json, type Pointer, textAt } from '../manifest/json.ts'
import type { Hidden, Vault } from './vault.ts'

const CIPHERTEXT = /ENC\[AES256_GCM,[^\]\s]*\]/g
const METADATA_MARKER = /mac: ENC\[|"mac":\s*"ENC\[|sops_mac=ENC\[|^\[sops\]/m

export function hasCiphertext(text: string): boolean {
  return text.includes('ENC[AES256_GCM,')
}

export function isCiphertext(text: string): boolean {
  return text.startsWith('ENC[') && text.match(CIPHERTEXT)?.[0] === text
}

export function isSopsFile(text: string): boolean {
  return hasCiphertext(text) && METADATA_MARKER.test(text)
}

export const RULE_FIELDS = [
  'encrypted_regex',
  'unencrypted_regex',
  'encrypted_suffix',
  'unencrypted_suffix',
]

/**
 * Whether SOPS, with these settings, encrypts the value at this place. See `shouldBeEncrypted` in
 * sops.go.
 */
export function wouldEncrypt(settings: Json | undefined, pointer: Pointer): boolean {
  const keys = pointer.filter((step) => typeof step === 'string')
  const [only, except, onlySuffix, exceptSuffix] = RULE_FIELDS.map((field) =>
    textAt(settings, field),
  )
  const anyMatches = (pattern: string): boolean =>
    keys.some((key) => goRegExp(pattern)?.matcher(key).find())
  if (only) return anyMatches(only)
  if (except) return !anyMatches(except)
  if (onlySuffix) return keys.some((key) => key.endsWith(onlySuffix))
  return exceptSuffix !== undefined && !keys.some((key) => key.endsWith(exceptSuffix))
}

function withoutJsonMetadata(text: string): string | undefined {
  try {
    const document: unknown = JSON.parse(text)
    return isMap(document) ? JSON.stringify({ ...document, sops: undefined }) : undefined
  } catch {
    return undefined
  }
}

/**
 * An encrypted YAML, JSON, dotenv or INI file without its keys, recipients and MAC. This stands in
 * for the decrypted file: it changes when a value does, and stays the same when a recipient is
 * added.
 */
export function withoutSopsMetadata(text: string): string {
  return (
    withoutJsonMetadata(text) ??
    text
      .replaceAll('\r\n', '\n')
      .replace(/^sops:\n(?:(?:[ \t].*)?(?:\n|$(?![\s\S])))*/gm, '')
      .replace(/^sops_\w+=.*\n?/gm, '')
      .replace(/^\[sops\]\n(?:(?!\[).*\n?)*/m, '')
  )
}

function typeOf(ciphertext: string): Pick<Hidden, 'type'> {
  if (/type:(int|float)\]$/.test(ciphertext)) return { type: 'number' }
  return ciphertext.endsWith('type:bool]') ? { type: 'boolean' } : {}
}

export function replaceCiphertexts(text: string, replace: (ciphertext: string) => string): string {
  return text.replace(CIPHERTEXT, replace)
}

/** Swaps each encrypted value in a text for a token. */
export function concealCiphertexts(text: string, vault: Vault): string {
  return replaceCiphertexts(text, (ciphertext) =>
    vault.conceal({ secret: true, encrypted: true, ...typeOf(ciphertext) }, ciphertext),
  )
}

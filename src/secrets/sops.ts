import { isMap } from '../manifest/json.ts'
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

function withoutJsonMetadata(text: string): string | undefined {
  try {
    const document: unknown = JSON.parse(text)
    return isMap(document) ? JSON.stringify({ ...document, sops: undefined }) : undefined
  } catch {
    return undefined
  }
}

/**
 * An encrypted YAML, JSON, dotenv or INI file without its keys, recipients and MAC. This stands in for the
 * decrypted file: it changes when a value does, and stays the same when a recipient is added.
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

import type { Json } from '../../manifest/json.ts'
import type { Vault } from '../../secrets/vault.ts'

/** What a plan shows for a value that is random or depends on the time. */
const GENERATED = '<generated>'

/**
 * Tokens of equal identity are equal, so an edit to what a random value is made from still shows.
 */
export const generatedToken = (vault: Vault, identity = '', type?: 'number'): string =>
  vault.conceal({ secret: false, template: GENERATED, type }, identity)

export function isGenerated(value: Json | undefined, vault: Vault): boolean {
  return vault.entriesIn(value).some(({ template }) => template === GENERATED)
}

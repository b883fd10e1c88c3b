import { createHmac, randomBytes } from 'node:crypto'
import { sha256 } from '../lib/hash.ts'
import { once } from '../lib/memo.ts'
import { type Json, toJsonText } from '../manifest/json.ts'

/** A value that is secret, unknown, or both. */
export interface Hidden {
  secret: boolean
  /** The `${NAME}` expression that is shown in its place. */
  template?: string
  /** The real text where Git holds it. It may contain further tokens. */
  value?: string
  /** Stands for one SOPS-encrypted value. */
  encrypted?: boolean
  /** The value's type, where that is not a string. */
  type?: 'number' | 'boolean' | undefined
  /** The variable stood in quotes, so its value stays a string. */
  quoted?: boolean
  /** For a value of a Secret: whether `value` is the text itself or already base64. */
  encoding?: 'text' | 'base64'
  /** Cut from a Secret or a patch inside another object. `value` is its exact source. */
  embedded?: boolean
  /** Hidden as a precaution. It may be ordinary text, so it is not cut from other places. */
  uncertain?: boolean | undefined
  /** A key of a map in a Secret's content. */
  isKey?: boolean
}

export function typeOf(value: Json): Hidden['type'] {
  if (typeof value === 'boolean') return 'boolean'
  return typeof value === 'number' || typeof value === 'bigint' ? 'number' : undefined
}

export const MASK = '***'

// Valid as a plain YAML scalar, a DNS label, a label value and base64, so a token survives any
// build.
const TOKEN = /zq[0-9a-f]{12}qz/g

/**
 * Built objects hold no secret: each is swapped for a token as it is read, and only the vault knows
 * what a token stands for. Equal values get equal tokens, so comparing objects works without
 * looking inside.
 */
export class Vault {
  readonly #entries = new Map<string, Hidden>()
  readonly #key = randomBytes(32)

  /**
   * `identity` tells unknown values apart: a ciphertext, or the variables that an expression reads.
   */
  conceal(hidden: Hidden, identity = ''): string {
    const description = JSON.stringify([hidden, identity])
    // A token for a known value is keyed, so that it cannot be used to test guesses.
    const digest =
      hidden.value === undefined
        ? sha256(description)
        : createHmac('sha256', this.#key).update(description).digest('hex')
    // A chart prints a map in the order of its keys, which must be the same in every run.
    const rank = hidden.isKey ? sha256(description).slice(0, 4) : ''
    const token = `zq${(rank + digest).slice(0, 12)}qz`
    if (!this.#entries.has(token)) this.#entries.set(token, hidden)
    return token
  }

  /** The token for a key that may be a secret, or a piece of one. */
  concealKey(key: string): string {
    return this.conceal({ secret: true, value: key, uncertain: true, isKey: true })
  }

  /** The token for a secret of which nothing is known, not even whether it equals another. */
  readonly anySecret = once(() => this.conceal({ secret: true }))

  /** What a value stands for, if the whole of it is one token. */
  entry(value: Json | undefined): Hidden | undefined {
    return typeof value === 'string' ? this.#entries.get(value) : undefined
  }

  tokensIn(value: Json | undefined): string[] {
    const text = typeof value === 'string' ? value : toJsonText(value)
    return (text.match(TOKEN) ?? []).filter((token) => this.#entries.has(token))
  }

  hasTokens(value: Json | undefined): boolean {
    return this.tokensIn(value).length > 0
  }

  hasSecrets(value: Json | undefined): boolean {
    return this.tokensIn(value).some((token) => this.entry(token)?.secret)
  }

  /** Every entry that a value draws on, nested ones included. */
  entriesIn(value: Json | undefined): Hidden[] {
    return this.tokensIn(value).flatMap((token) => {
      const hidden = this.#entries.get(token) as Hidden
      return [hidden, ...this.entriesIn(hidden.value)]
    })
  }

  replaceTokens(text: string, replace: (hidden: Hidden, token: string) => string): string {
    return text.replace(TOKEN, (token) => {
      const hidden = this.#entries.get(token)
      return hidden ? replace(hidden, token) : token
    })
  }

  /** Text as a reader may see it. */
  display(text: string): string {
    return this.replaceTokens(text, (hidden) => hidden.template ?? MASK)
  }

  /** The readable text of a Secret's value, in which encrypted parts are still tokens. */
  secretText(value: Json | undefined): string | undefined {
    const hidden = this.entry(value)
    return hidden?.encoding === 'text' ? hidden.value : undefined
  }

  /** The secrets behind a value that Git holds in plain text; without a value, all of them. */
  plaintexts(value?: Json): string[] {
    const entries = value === undefined ? [...this.#entries.values()] : this.entriesIn(value)
    const known = entries.filter(({ secret, uncertain }) => secret && !uncertain)
    return [...new Set(known.flatMap((hidden) => hidden.value?.split(TOKEN) ?? []))].filter(Boolean)
  }
}

import { isUtf8 } from 'node:buffer'
import { groupBy } from '../lib/collections.ts'
import { escapeRegExp } from '../lib/glob.ts'
import { once } from '../lib/memo.ts'
import { MASK } from './vault.ts'

const FRAGMENT = 6
const SHORTEST = 3
const DISTINCTIVE = 8

/** Under such a key, even a short or ordinary word is no coincidence. */
export const CREDENTIAL_KEY =
  /(pass|password|passwd|passphrase|pwd|token|(api|access|secret|private)[-_]?key|client[-_]?secret)$/i

function spellings(secret: string): string[] {
  const bytes = Buffer.from(secret)
  return [secret, JSON.stringify(secret).slice(1, -1), bytes.toString('base64').replace(/=+$/, '')]
}

/**
 * A value that could as well be an ordinary word or number, such as `postgres`, would garble what
 * it is cut from.
 */
function isDistinctive(secret: string): boolean {
  return (
    secret.length >= 16 || (secret.length >= DISTINCTIVE && !/^[a-z]+([-.][a-z]+)?$/.test(secret))
  )
}

/** A Secret inside another object keeps its `data` as written, which is base64. */
function decoded(secret: string): string[] {
  if (secret.length % 4 !== 0) return []
  const bytes = Buffer.from(secret, 'base64')
  return bytes.toString('base64') === secret && isUtf8(bytes) ? [bytes.toString()] : []
}

/**
 * Cuts whole known secrets out of texts, in plain and base64 form. This is the second line of
 * defence, after masking by origin.
 */
export class Scrubber {
  readonly #all: Set<string>

  constructor(secrets: Iterable<string>) {
    this.#all = new Set(
      [...secrets].flatMap((secret) => [secret, ...decoded(secret)]).map((secret) => secret.trim()),
    )
    this.#all.delete('')
  }

  /**
   * The secret behind each spelling, and the lengths of those that start alike: more secrets make
   * no search longer.
   */
  readonly #index = once(() => {
    const secretOf = new Map<string, string>()
    for (const secret of [...this.#all].filter(isDistinctive))
      for (const spelling of spellings(secret)) secretOf.set(spelling, secret)
    const lengths = new Map<string, number[]>()
    for (const [start, group] of groupBy(secretOf.keys(), (spelling) =>
      spelling.slice(0, DISTINCTIVE),
    )) {
      const longestFirst = [...new Set(group.map(({ length }) => length))].sort((a, b) => b - a)
      lengths.set(start, longestFirst)
    }
    return { secretOf, lengths }
  })

  /** Whether the text is one of the secrets, however short or ordinary. */
  has(text: string): boolean {
    return this.#all.has(text.trim())
  }

  cut(text: string, replace: (secret: string) => string = () => MASK): string {
    const { secretOf, lengths } = this.#index()
    if (secretOf.size === 0) return text
    let result = ''
    let done = 0
    for (let at = 0; at + DISTINCTIVE <= text.length; at++) {
      const candidates = lengths.get(text.slice(at, at + DISTINCTIVE))
      const found = candidates
        ?.map((length) => text.slice(at, at + length))
        .find((part) => secretOf.has(part))
      if (found === undefined || at + found.length <= done) continue
      // Two secrets may overlap.
      result += text.slice(done, Math.max(done, at)) + replace(secretOf.get(found) as string)
      done = at + found.length
    }
    return result + text.slice(done)
  }
}

/**
 * For a message from another program, which may quote a secret cut short: removes every piece of
 * any of them.
 */
export function redactFragments(message: string, secrets: Iterable<string>): string {
  const forms = [
    ...new Set([...secrets].filter((secret) => secret.length >= SHORTEST).flatMap(spellings)),
  ]
  const corpus = forms.join('\0')
  const hidden = new Uint8Array(message.length)
  for (let at = 0; at + FRAGMENT <= message.length; at++) {
    if (corpus.includes(message.slice(at, at + FRAGMENT))) hidden.fill(1, at, at + FRAGMENT)
  }
  const redacted = message
    .split('')
    .map((unit, at) => (!hidden[at] ? unit : hidden[at - 1] ? '' : MASK))
    .join('')
  const short = forms.filter((form) => form.length < FRAGMENT).map(escapeRegExp)
  return short.length === 0
    ? redacted
    : redacted.replace(new RegExp(`(?<!\\w)(${short.join('|')})(?!\\w)`, 'g'), MASK)
}

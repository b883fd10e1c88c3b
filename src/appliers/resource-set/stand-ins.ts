import { sha256 } from '../../lib/hash.ts'
import { cached } from '../../lib/memo.ts'
import { at, entriesOf, type Json, mapScalars, mapText, toJsonText } from '../../manifest/json.ts'
import { resolvePlainScalar } from '../../manifest/scalars.ts'
import type { Vault } from '../../secrets/vault.ts'
import type { Job, Uses } from './template/run.ts'

// No token has any of these letters, so whatever is cut out of a stand-in differs between the two
// spellings.
const OTHER_LETTERS = 'ghijklmnoprstuvw'
const TELLING_LENGTH = 8
const OTHER_SPELLING = new RegExp(`x[${OTHER_LETTERS}]{18}x`, 'g')

function respell(token: string): string {
  const letters = [...sha256(token).slice(0, 18)].map(
    (digit) => OTHER_LETTERS[Number.parseInt(digit, 16)],
  )
  return `x${letters.join('')}x`
}

const WORDS = /[\w+=]+|[\s\S]/g

/** Replaces the stretch from the first to the last word in which two texts differ. */
function replaceDifference(
  text: string,
  other: string,
  replace: (own: string, other: string) => Json,
): string {
  if (text === other) return text
  const [own, others] = [text.match(WORDS) ?? [], other.match(WORDS) ?? []]
  const shortest = Math.min(own.length, others.length)
  let [before, after] = [0, 0]
  while (before < shortest && own[before] === others[before]) before++
  while (before + after < shortest && own.at(-1 - after) === others.at(-1 - after)) after++
  const middleOf = (words: string[]): string => words.slice(before, words.length - after).join('')
  return own
    .toSpliced(
      before,
      own.length - before - after,
      String(replace(middleOf(own), middleOf(others))),
    )
    .join('')
}

/**
 * Templates get a token for each secret or unknown value, never the value. A second rendering with
 * every token spelled another way shows what was only copied, what was computed from one, and what
 * was decided by one.
 */
export class TemplateStandIns {
  readonly tokens: string[]
  readonly #vault: Vault
  readonly #bySpelling: Map<string, string>

  constructor(value: Json, vault: Vault) {
    this.#vault = vault
    this.tokens = [...new Set(vault.tokensIn(value))]
    this.#bySpelling = new Map(this.tokens.map((token) => [respell(token), token]))
  }

  respelled({ templates, sets }: Job): Job {
    const inText = (text: string): string =>
      this.#vault.replaceTokens(text, (_, token) => respell(token))
    // What several sets share stays shared.
    const done = new Map<Json, Json>()
    const inValue = (value: Json): Json => cached(done, value, () => mapText(value, inText))
    return {
      templates: templates.map(inText),
      sets: sets.map(
        (set) =>
          set &&
          Object.fromEntries(entriesOf(set).map(([key, value]) => [inText(key), inValue(value)])),
      ),
      standIns: [...this.#bySpelling.keys()],
    }
  }

  /** An output of the second rendering, with the copied stand-ins spelled as in the first. */
  restored(text: string): string {
    return text.replace(OTHER_SPELLING, (spelling) => this.#bySpelling.get(spelling) ?? spelling)
  }

  /** SOPS encrypts no empty text. A variable may turn out to be `false`, `0` or nothing. */
  #mayBeEmpty(text: string): boolean {
    const hidden = this.#vault.entry(text)
    if (!hidden) return false
    if (hidden.value !== undefined)
      return !resolvePlainScalar(hidden.value) || this.#mayBeEmpty(hidden.value)
    return !hidden.encrypted || hidden.type !== undefined
  }

  /** The offset of the first action whose outcome a hidden value decides. */
  steeringOffset(uses: Uses, otherUses: Uses): number | undefined {
    const steering = Object.entries(uses).find(([index, [use, , text]]) =>
      use === 'truth' ? this.#mayBeEmpty(text) : text !== otherUses[index]?.[2],
    )
    return steering?.[1][1]
  }

  /**
   * Hides what differs between the two renderings, and keeps the text around it. Undefined if they
   * differ in shape. `sources` holds the tokens that this rendering was given.
   */
  withDerivedConcealed(documents: Json[], others: Json[], sources: Json): Json[] | undefined {
    const shapeOf = (value: Json): string => toJsonText(mapScalars(value, () => null))
    if (shapeOf(documents) !== shapeOf(others)) return undefined
    const hidden = this.#vault.hasSecrets(sources)
      ? { secret: true }
      : { secret: false, template: '<unknown>' }
    const conceal = (own: Json, other: Json = null): Json => {
      if (own === other) return own
      // A short piece of two stand-ins may be equal by chance, so it changes with any of them.
      const tokens = String(other).length < TELLING_LENGTH ? this.#vault.tokensIn(sources) : []
      return this.#vault.conceal(hidden, toJsonText([own, other, ...new Set(tokens)]))
    }
    return mapScalars(documents, (value, pointer) => {
      const other = at(others, ...pointer)
      if (typeof value !== 'string' || typeof other !== 'string') return conceal(value, other)
      const [lines, otherLines] = [value.split('\n'), other.split('\n')]
      if (lines.length !== otherLines.length) return conceal(value, other)
      return lines
        .map((line, index) => replaceDifference(line, otherLines[index] ?? '', conceal))
        .join('\n')
    }) as Json[]
  }
}

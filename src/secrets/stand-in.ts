import { cached } from '../lib/memo.ts'
import { MASK } from './vault.ts'

// Twelve characters that are valid base64, and all digits for a number, so that a build takes them
// for the real value.
const WORD = 'zzsecr'
const NUMBER = '970793'
export const toBase64 = (text: string): string => Buffer.from(text).toString('base64')

/** A stand-in, as it is or as a generator encodes it. */
export const STAND_IN = new RegExp(
  `(?:${WORD}|${NUMBER})\\d{6}|(?:${toBase64(WORD)}|${toBase64(NUMBER)})\\w{8}`,
  'g',
)

/** One mask for each run of stand-ins, such as the lines of a patch. */
export function maskStandIns(text: string): string {
  return text.replace(STAND_IN, MASK).replace(/\*{3}(?:(?:\s|\\[nrt])+\*{3})+/g, MASK)
}

/**
 * Gives a program something to work on in place of each secret. Equal secrets get equal stand-ins.
 */
export class StandIns {
  readonly #given = new Map<string, string>()
  /** Everything that has been replaced, whole and part by part. */
  readonly secrets = new Set<string>()
  readonly #delimiters: readonly string[]

  /** The delimiters stay, so that a program which splits a value finds as many parts. */
  constructor(delimiters: readonly string[]) {
    this.#delimiters = delimiters
  }

  for(secret: string): string {
    this.secrets.add(secret)
    const delimiter = this.#delimiters.find((each) => secret.includes(each))
    if (delimiter !== undefined)
      return secret
        .split(delimiter)
        .map((part) => this.for(part))
        .join(delimiter)
    if (secret === '') return ''
    const prefix = /^\d+$/.test(secret) ? NUMBER : WORD
    return cached(this.#given, secret, () => prefix + String(this.#given.size).padStart(6, '0'))
  }
}

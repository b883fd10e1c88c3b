import { escapeRegExp } from '../lib/glob.ts'
import { MASK } from './vault.ts'

const FRAGMENT = 6
const SHORTEST = 3

function spellings(secret: string): string[] {
  const bytes = Buffer.from(secret)
  return [secret, JSON.stringify(secret).slice(1, -1), bytes.toString('base64').replace(/=+$/, '')]
}

/** A value that could as well be an ordinary word or number, such as `postgres`, would garble what it is cut from. */
function isDistinctive(secret: string): boolean {
  return secret.length >= 16 || (secret.length >= 8 && !/^[a-z]+([-.][a-z]+)?$/.test(secret))
}

/** Removes whole known secrets, in plain and base64 form. This is the second line of defence, after masking by origin. */
export function createScrubber(secrets: Iterable<string>): (text: string) => string {
  const forms = [
    ...new Set(
      [...secrets]
        .map((secret) => secret.trim())
        .filter(isDistinctive)
        .flatMap(spellings),
    ),
  ]
  forms.sort((a, b) => b.length - a.length)
  return (text) => forms.reduce((result, form) => result.replaceAll(form, MASK), text)
}

/** For a message from another program, which may quote a secret cut short: removes every piece of any of them. */
export function redactFragments(message: string, secrets: Iterable<string>): string {
  const forms = [...new Set([...secrets].filter((secret) => secret.length >= SHORTEST).flatMap(spellings))]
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
  return short.length === 0 ? redacted : redacted.replace(new RegExp(`(?<!\\w)(${short.join('|')})(?!\\w)`, 'g'), MASK)
}

const STRUCTURAL_LINE = /^[\s-]*"?(apiVersion|kind|name|namespace|path|op|target|type|behavior)"?:/

/** What may be a secret in a file that holds some. This goes by lines, because the file may not parse. */
export function suspectsIn(text: string): string[] {
  return text
    .split(/\r?\n/)
    .filter((line) => !STRUCTURAL_LINE.test(line))
    .map((line) => line.replace(/^[\s-]*(["']?[\w./-]+["']?(:(\s+|$)|=(?=[^=])))?/, '').trim())
    .flatMap((value) => [value, value.replace(/^["'*&!]+|["']+$/g, '')])
}

import { BASE64_RUN, fromBase64 } from './base64.ts'
import type { SecretPlace } from './places.ts'
import { SECRET_KIND, wordsOf } from './unparsed-text.ts'

const SHORTEST_TEXT = 'stringData: x'.length
const ESCAPED_LETTER = /\\(x|u00|U000000)[4-7]/
const OPEN_KIND = /kind["' ]*:["' ]*(\{\{|<<|\$\{)/
/** Unlike `ExternalSecret`, `secretRef` or the key `secret:`, this may be the value of a `kind`. */
const SECRET_AS_VALUE = /(?<![\w./-])secrets?(?![\w./-]|["']?:)/i
const DATA = /(?<!meta)data/i

/**
 * False only for a text that cannot hold a Secret's values. Words only choose what is parsed, and
 * an escape may spell any of them.
 */
export function isWorthParsing(
  source: string,
  { patchesSecret = 'no', under }: SecretPlace,
): boolean {
  if (patchesSecret !== 'no' || (under === 'patch' && DATA.test(source))) return true
  if (source.length < SHORTEST_TEXT) return false
  const text = wordsOf(source)
  if (/stringdata|secretgenerator/i.test(text) || ESCAPED_LETTER.test(source)) return true
  const namesSecret = (SECRET_AS_VALUE.test(text) && /kind/.test(text)) || SECRET_KIND.test(text)
  const mayBeSecret = namesSecret ? /data/i.test(text) : OPEN_KIND.test(text) && DATA.test(text)
  const mayBePatch = DATA.test(text) && /(\b|json)op["' ]*:|patch/i.test(text)
  return (
    mayBeSecret ||
    mayBePatch ||
    (text.match(BASE64_RUN) ?? []).some((run) => isWorthParsing(fromBase64(run), {}))
  )
}

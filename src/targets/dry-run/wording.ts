import { isMap, type Json } from '../../manifest/json.ts'

const EXPECTED_TYPES = new Map([
  ['list', 'a list'],
  ['map', 'a map'],
  ['string', 'a string'],
  ['boolean', 'true or false'],
  ['numeric (int or float)', 'a number'],
  ['any scalar', 'a single value'],
])

function typeOf(value: Json): string {
  if (value === null) return 'empty'
  if (Array.isArray(value)) return 'a list'
  if (isMap(value)) return 'a map'
  return typeof value === 'bigint' ? 'a number' : `a ${typeof value}`
}

/** Rewords server-side apply's complaint about a type, which prints the value in Go's syntax. */
export function wrongType(detail: string, value: Json | undefined): string | undefined {
  const expected = EXPECTED_TYPES.get(/^expected (.+?), got /.exec(detail)?.[1] ?? '')
  if (!expected) return undefined
  if (value === undefined) return `must be ${expected}`
  const needsQuotes = expected === 'a string' && typeof value !== 'object'
  return `must be ${expected}, but is ${typeOf(value)}${needsQuotes ? ' (put it in quotes)' : ''}`
}

/** Takes Go's words and the repeated name of the field out of a server's complaint. */
export function plainly(detail: string): string {
  return detail
    .replace(
      /^Invalid value: "null": \S+ in body must be of type (\w+).*/,
      'must be of type $1, but is empty',
    )
    .replace(/^Invalid value: (…|"(object|array|string|integer|null)"|null|<nil>): /, '')
    .replace(/(^|: )\S+ in body /, '$1')
    .replace(/^failed to create (typed patch object|manager for existing fields).*?: /, '')
    .replace(/json: cannot unmarshal (\w+).* into Go .*?(\.\S+) of type \S+/, '$2 must not be a $1')
    .replace(/&?(value\.\w+)?\{.*(map\[|Value:).*\}/, '…')
}

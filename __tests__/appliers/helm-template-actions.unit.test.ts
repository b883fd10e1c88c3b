import fc from 'fast-check'
import { expect, it } from 'vitest'
import {
  type ReplaceToken,
  rewriteTemplate,
  tokensOf,
} from '../../src/appliers/helm-release/template-actions.ts'

const sorted: ReplaceToken = (token) => (token === 'keys' ? { token, pipedTo: 'sort' } : undefined)

it.each([
  ['{{ keys .a }}', '{{ keys .a | sort  }}'],
  ['{{- keys .a -}}', '{{- keys .a | sort  -}}'],
  ['{{ .a | keys | first }}', '{{ .a | keys  | sort | first }}'],
  ['{{ len (keys (pick .a "|)" | b)) }}', '{{ len (keys (pick .a "|)" | b) | sort ) }}'],
  ['{{range $k := keys\n.a}}', '{{range $k := keys\n.a | sort }}'],
])('pipes the result of a call in %j', (text, expected) => {
  expect(rewriteTemplate(text, sorted)).toBe(expected)
})

it.each([
  'keys .a',
  '{{ .keys }}',
  '{{ $keys }}',
  '{{ "keys }}" }}',
  '{{ `{{ keys }}` }}',
  "{{- /* it's {{ keys }} */ -}}",
])('finds no call in %j', (text) => {
  expect(rewriteTemplate(text, sorted)).toBe(text)
})

it('loses no character of any text', () => {
  const piece = fc.constantFrom(
    '{{',
    '}}',
    '-',
    ' ',
    '\r\n',
    '"',
    '`',
    "'",
    '\\',
    '/*',
    '*/',
    '(',
    ')',
    '|',
    'é',
    '😀',
  )
  const property = fc.property(fc.string({ unit: piece, maxLength: 30 }), (text) => {
    expect(tokensOf(text).join('')).toBe(text)
    expect(rewriteTemplate(text, (token) => ({ token }))).toBe(text)
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
})

import fc from 'fast-check'
import { expect, it } from 'vitest'
import { isExactVersion, isInRange, newestMatching } from '../../src/sources/remote/versions.ts'
import { newDirectory, output, writeTree } from '../support/programs.ts'
import { suite } from '../support/suite.ts'

it.each([
  ['>=1.0.0', ['1.4.0', '20261225', 'v1.5', 'latest'], '1.4.0'],
  ['*', ['v2025.02.03', '2025.1.9', '2026.1.0-rc.1'], 'v2025.02.03'],
  ['1.0.0 - 2.0.0, <1.9.0', ['1.8.0', '1.9.0', '2.0.0'], '1.8.0'],
  ['>=1.0-0', ['1.3.0-rc.2', '1.3.0-rc.10'], '1.3.0-rc.10'],
  ['1.x', ['1.2.0+build.1', '1.3.0_build.1', '2.0.0'], '1.2.0+build.1'],
  ['1.5', ['v1.5'], undefined],
])('picks for %s among %j', (range, tags, expected) => {
  expect(newestMatching(tags, range)).toBe(expected)
})

it('tells an exact version from a range, and refuses what is neither', () => {
  expect(['v1.2.3', '1.2.3-rc.1+a', '1.2', '1.2.x'].map(isExactVersion)).toEqual([
    true,
    true,
    false,
    false,
  ])
  expect(() => newestMatching(['1.0.0'], 'latest')).toThrow('neither a version nor a range')
})

suite('ranges', ['helm'], () => {
  it('are read as by the library in helm', async () => {
    const joined = (separator, item, minLength, maxLength) =>
      fc.array(item, { minLength, maxLength }).map((items) => items.join(separator))
    const concatenated = (...parts) => fc.tuple(...parts).map((texts) => texts.join(''))
    const suffix = fc.constantFrom('', '', '', '-0', '-rc.1', '-rc.2', '+build')
    const version = concatenated(
      fc.constantFrom('', 'v'),
      joined('.', fc.constantFrom(0, 1, 2), 3, 3),
      suffix,
    )
    const bound = concatenated(joined('.', fc.constantFrom(0, 0, 1, 1, 2, 'x', '*'), 1, 3), suffix)
    const operator = fc.constantFrom(
      '',
      '=',
      '!=',
      '>',
      '<',
      '>= ',
      '=>',
      '<=',
      '=<',
      '~',
      '~>',
      '^',
    )
    const term = concatenated(operator, bound)
    const span = joined(' - ', bound, 2, 2)
    const alternative = fc.oneof(
      term,
      joined(' ', term, 2, 2),
      joined(', ', fc.oneof(term, span), 1, 2),
    )
    const range = joined(' || ', alternative, 1, 2)
    const pairs = fc.sample(fc.tuple(range, version), { seed: 1, numRuns: 4000 })
    const directory = writeTree(newDirectory(), {
      'Chart.yaml': 'apiVersion: v2\nname: ranges\nversion: 1.0.0',
      'values.yaml': JSON.stringify({ pairs }),
      'templates/a.yaml':
        'answers: {{ range .Values.pairs }}{{ semverCompare (first .) (last .) }} {{ end }}',
    })
    const answers = (await output('helm', ['template', directory])).match(/true|false/g)
    expect(answers).toHaveLength(pairs.length)
    expect(
      pairs.filter(([each, text], index) => String(isInRange(text, each)) !== answers[index]),
    ).toEqual([])
  })
})

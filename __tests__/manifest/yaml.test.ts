import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { toJsonText } from '../../src/manifest/json.ts'
import { placeDocuments } from '../../src/manifest/positions.ts'
import { toYaml } from '../../src/manifest/print.ts'
import { matchesSelector } from '../../src/manifest/selector.ts'
import {
  parseJson,
  parseYaml,
  toFlowYaml,
  YamlError,
  YamlLimitError,
} from '../../src/manifest/yaml.ts'
import { deployment } from '../support/manifests.ts'

const SEED = { seed: 2026, numRuns: 300 }
const values = fc
  .jsonValue({ stringUnit: 'grapheme', maxDepth: 3 })
  .filter((value) => !/-0\b|e[+-]\d|\d{16}|"<<"/.test(JSON.stringify(value)))

describe('YAML as Kubernetes reads it', () => {
  it.each(
    Object.entries({
      on: true,
      y: true,
      No: false,
      Off: false,
      '0644': 420,
      '0o17': 15,
      '0x1F': 31,
      '0b11': 3,
      '089': 89,
      '1_000': 1000,
      '1e3': 1000,
      '1.10': 1.1,
      '1234e56': 1.234e59,
      '~': null,
      '1:30': '1:30',
      '2024-01-01': '2024-01-01',
      '"1"': '1',
      '!!str 1': '1',
      'a #b': 'a',
      '1.2.3': '1.2.3',
    }),
  )('reads %s as %j', (text, value) => expect(parseYaml(`key: ${text}`)).toEqual([{ key: value }]))

  it('keeps every digit of a large integer, through JSON too', () => {
    expect(toJsonText(parseYaml('id: 9007199254740993')[0])).toBe('{"id":9007199254740993}')
    expect(parseJson('{"id":9007199254740993}')).toEqual({ id: 9007199254740993n })
  })

  it('reads back whatever it prints', () => {
    fc.assert(
      fc.property(
        values,
        (value) =>
          void expect(toJsonText(parseYaml(toFlowYaml({ value }))[0])).toBe(
            JSON.stringify({ value }),
          ),
      ),
      SEED,
    )
    fc.assert(
      fc.property(
        fc.string({ unit: fc.constantFrom(...'01789.e_-+xoby~ n:#') }),
        (value) => void expect(parseYaml(toYaml({ value }))).toEqual([{ value }]),
      ),
      SEED,
    )
  })

  it('fails only with errors that quote nothing', () => {
    const noise = fc.array(
      fc.constantFrom(
        'a: ',
        '- ',
        '\n',
        ' ',
        '*',
        '&',
        '!',
        '"',
        '[',
        '{',
        '|',
        '%',
        '<<: ',
        'hunter2',
      ),
      { maxLength: 12 },
    )
    const check = (parts) => {
      try {
        expect(parseYaml(parts.join(''))).toBeInstanceOf(Array)
      } catch (error) {
        expect(error).toBeInstanceOf(YamlError)
        expect(error.message).not.toContain('hunter2')
      }
    }
    fc.assert(fc.property(noise, check), { ...SEED, numRuns: 3000 })
  })

  it('refuses alias bombs, endless aliases and deep nesting', () => {
    const bomb = Array.from(
      { length: 12 },
      (_, level) => `l${level}: &l${level} [${Array(9).fill(level ? `*l${level - 1}` : 'x')}]`,
    ).join('\n')
    const longText = `a: &a ${'x'.repeat(60_000)}\nb: [${Array(100).fill('*a')}]`
    const padded = `# ${'x'.repeat(1_000_000)}\na: &a [${Array(500).fill(1)}]\nb: [${Array(500).fill('*a')}]`
    for (const text of [bomb, longText, padded, 'a: &a [*a]', '['.repeat(500) + ']'.repeat(500)])
      expect(() => parseYaml(text)).toThrow(YamlLimitError)
  })

  it('knows the line of each document and value, inside patches too', () => {
    const [, second] = placeDocuments(
      'a: 1\n---\n# note\npatches:\n  - patch: |\n      spec:\n        replicas: 3\n',
    )
    expect([second.line, second.leaves()]).toEqual([
      4,
      [{ pointer: ['patches', 0, 'patch', 'spec', 'replicas'], text: '3', line: 7 }],
    ])
  })
})

describe('selectors', () => {
  const subject = deployment(
    'shop/api',
    {},
    {},
    { metadata: { labels: { tier: 'web', size: '3' } } },
  )
  it.each([
    [{ kind: 'Deploy' }, false],
    [{ kind: 'Deploy.*', group: 'apps', version: 'v1', namespace: 'shop|other' }, true],
    [{ labelSelector: 'tier in (web, db),!gone,size>2' }, true],
    [{ labelSelector: 'tier notin (web)' }, false],
    [{ labelSelector: 'other!=x,tier==web' }, true],
    [{ annotationSelector: 'tier' }, false],
    [{ kind: '(Service|Deployment)' }, true],
    [{ kind: '(Service|Deploy)' }, false],
  ])('%j matches: %s', (selector, matches) =>
    expect(matchesSelector(selector, subject)).toBe(matches),
  )
})

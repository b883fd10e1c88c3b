import { describe, expect, it } from 'vitest'
import {
  checksumId,
  combineInputs,
  type Exports,
} from '../../../src/appliers/resource-set/input-sets.ts'
import { matchesLabelSelector } from '../../../src/appliers/resource-set/label-selector.ts'
import { chooseTags } from '../../../src/appliers/resource-set/tags.ts'
import { at, type JsonMap } from '../../../src/manifest/json.ts'
import type { KubeObject } from '../../../src/manifest/object.ts'

const named = (kind: string, name: string, spec: JsonMap = {}): KubeObject => ({
  apiVersion: 'fluxcd.controlplane.io/v1',
  kind,
  metadata: { name, namespace: 'quay' },
  spec,
})
const exported = (name: string, ...sets: JsonMap[]): Exports => ({
  provider: named('ResourceSetInputProvider', name),
  sets,
})
const combined = (spec: JsonMap, ...providers: (Exports | undefined)[]): JsonMap[] =>
  combineInputs(named('ResourceSet', 'boat-runs', spec), providers).map(({ values }) => values)

it('makes ids with Adler-32', () => {
  expect(checksumId('Wikipedia')).toBe(String(0x11e60398))
})

describe('Flatten', () => {
  it('names the provider of each set, and drops nulls only at the top', () => {
    const provider = {
      apiVersion: 'fluxcd.controlplane.io/v1',
      kind: 'ResourceSet',
      name: 'boat-runs',
      namespace: 'quay',
    }
    expect(combined({ inputs: [{ a: null, b: { c: null }, provider: 'mine' }] })).toEqual([
      { b: { c: null }, provider },
    ])
  })

  it('keeps the sets around an unknown provider', () => {
    const sets = combined(
      { inputs: [{ n: 1 }] },
      exported('a', { n: 2 }),
      undefined,
      exported('c', { n: 3 }),
    )
    expect(sets.map(({ n }) => n)).toEqual([1, 2, 3])
  })
})

describe('Permute', () => {
  const spec = { inputs: [{ n: 1 }, { n: 2 }], inputStrategy: { name: 'Permute' } }

  it('varies the last provider fastest, and skips an empty one', () => {
    const sets = combined(spec, exported('empty'), exported('home.-port', { n: 3 }, { n: 4 }))
    expect(sets.map((set) => `${at(set, 'boat_runs', 'n')}${at(set, 'home_port', 'n')}`)).toEqual([
      '13',
      '14',
      '23',
      '24',
    ])
    expect(Object.keys(sets[2] ?? {})).toEqual(['boat_runs', 'home_port', 'id'])
    expect(sets[2]?.id).toBe(checksumId('boat_runs=1/home_port=0'))
  })

  it('gives nothing with an unknown provider, or an empty one that counts', () => {
    expect(combined(spec, undefined)).toEqual([])
    expect(
      combined(
        { inputStrategy: { name: 'Permute', includeEmptyProviders: true } },
        exported('a', {}),
      ),
    ).toEqual([])
  })

  it('refuses more than 10,000 sets', () => {
    expect(() =>
      combined(spec, exported('many', ...Array.from({ length: 5001 }, () => ({})))),
    ).toThrow(/more than 10000/)
  })
})

it.each<[JsonMap, string[]]>([
  [{}, ['v1.10.0', 'latest', '2.0.0-rc.1', '1.9.0', '1.2']],
  [{ semver: '>=1.0.0' }, ['v1.10.0', '1.9.0']],
  [{ semver: '>=1.0.0-0', limit: 2 }, ['2.0.0-rc.1', 'v1.10.0']],
  [{ includeTag: '\\.0', excludeTag: '(?i)RC' }, ['v1.10.0', '1.9.0']],
])('chooses tags by %j', (filter, expected) => {
  const tags = ['1.9.0', 'latest', '1.2', 'v1.10.0', '2.0.0-rc.1']
  expect(chooseTags(named('ResourceSetInputProvider', 'tags', { filter }), tags)).toEqual(expected)
})

it.each<[JsonMap, boolean]>([
  [{}, true],
  [{ matchLabels: { rota: 'summer' } }, false],
  [{ matchExpressions: [{ key: 'rota', operator: 'In', values: ['winter'] }] }, true],
  [{ matchExpressions: [{ key: 'crew', operator: 'NotIn', values: ['deck'] }] }, true],
  [
    { matchLabels: { rota: 'winter' }, matchExpressions: [{ key: 'crew', operator: 'Exists' }] },
    false,
  ],
  [{ matchExpressions: [{ key: 'rota', operator: 'DoesNotExist' }] }, false],
])('matches the selector %j: %s', (selector, expected) => {
  expect(matchesLabelSelector(selector, { rota: 'winter' })).toBe(expected)
})

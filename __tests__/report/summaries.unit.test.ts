import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { diff } from '../../src/manifest/field-diff.ts'
import { formatPath } from '../../src/manifest/field-path.ts'
import type { Change, PlanValue } from '../../src/plan/plan.ts'
import { blocksOf, linesOf } from '../../src/report/blocks.ts'
import { excerptsOf } from '../../src/report/long-lines.ts'
import { created, drifted, field, times } from '../support/plans.ts'

const printed = (change: Change): string[] =>
  linesOf(blocksOf(change)).map(({ mark, text }) => `${mark} ${text}`)

describe("a CRD's diff", () => {
  const ID = 'CustomResourceDefinition/boats.example.com'
  const text = { type: 'string' }
  const version = (name: string, storage: boolean, spec: PlanValue, served = true): PlanValue => ({
    name,
    served,
    storage,
    schema: { openAPIV3Schema: { properties: { spec } } },
  })
  const between = (before: PlanValue[], after: PlanValue[]): string[] => {
    const differences = diff({ spec: { versions: before } }, { spec: { versions: after } })
    const fields = differences.map((each) =>
      field(formatPath(each.path), each.before as PlanValue, each.after as PlanValue),
    )
    return printed(drifted(ID, fields))
  }

  it('tells of versions and storage', () => {
    const before = [version('v1alpha1', false, {}), version('v1beta1', true, {})]
    expect(
      between(before, [version('v1beta1', false, {}, false), version('v1', true, {})]),
    ).toEqual([
      '@ versions',
      '- v1alpha1 is removed',
      '- v1beta1 is no longer served',
      '+ v1 is added',
      '! storage version v1beta1 → v1',
    ])
  })

  it('tells of fields once for all versions, and counts descriptions', () => {
    const crew = (properties: PlanValue): PlanValue => ({ items: { properties } })
    const old = {
      description: 'A boat.',
      properties: {
        oars: text,
        hull: { enum: ['oak', 'tin'] },
        size: { ...text, maxLength: 9 },
        crew: crew({}),
      },
    }
    const current = {
      description: 'A vessel.',
      required: ['hull'],
      'x-kubernetes-validations': [{ rule: 'true', message: 'must float' }],
      properties: {
        hull: { enum: ['oak'] },
        size: { ...text, maxLength: 5 },
        crew: crew({ description: text }),
      },
    }
    const versions = (spec: PlanValue): PlanValue[] => [
      version('v1', true, spec),
      version('v2', false, spec),
    ]
    expect(between(versions(old), versions(current))).toEqual([
      '@ schema of v1, v2',
      '- spec.oars',
      '! spec.hull is now required',
      '- spec.hull no longer allows tin',
      '+ spec.crew[].description',
      '! spec.size: maxLength 9 → 5',
      '! spec has a new rule: must float',
      '  1 description changed',
    ])
  })

  it('names in its title the version that goes', () => {
    const gone = field('spec.versions[name=v1beta2]', version('v1beta2', false, {}), undefined)
    expect(blocksOf(drifted(ID, [gone]))[0]?.crd?.gist.breaking).toEqual(['v1beta2 removed'])
  })

  it('gives a new one without its schema', () => {
    const versions = [
      version('v1', true, { required: ['hull'], properties: { hull: text, oars: text } }),
    ]
    expect(printed(created(ID, { spec: { versions } }))).toEqual([
      '+ spec:',
      '+   versions:',
      '+     - v1 (served, storage) with spec fields hull (required), oars',
    ])
  })
})

describe('an edit inside a long line', () => {
  const dashboard = (edited: number[]): string =>
    JSON.stringify(
      times(300, (id) => ({
        id,
        title: `Panel ${id}`,
        expr: `rate(x[${edited.includes(id) ? 15 : 1}m])`,
      })),
    )

  it.each([
    ['alone', (line: string) => line],
    ['among other lines', (line: string) => `first\n${line}\n${dashboard([1])}\n`],
  ])('shows each changed part, %s', (_, wrap) => {
    const change = drifted('ConfigMap/a/b', [
      field('data.json', wrap(dashboard([])), wrap(dashboard([70, 200]))),
    ])
    const lines = printed(change)
    expect(lines.filter((line) => /^[-+]/.test(line))).toEqual([
      expect.stringMatching(/^- ….*Panel 70.*\[1m\].*…$/),
      expect.stringMatching(/^\+ ….*Panel 70.*\[15m\].*…$/),
      expect.stringMatching(/^- ….*Panel 200.*\[1m\].*…$/),
      expect.stringMatching(/^\+ ….*Panel 200.*\[15m\].*…$/),
    ])
    expect(lines.join('').length).toBeLessThan(700)
  })

  it('never hides an insertion, nor splits a character', () => {
    const words = times(400, (index) => `${index}💥`)
    const check = (places: number[]): void => {
      const edited = words
        .map((word, index) => (places.includes(index) ? `${word}new${index};` : word))
        .join('')
      const shown = excerptsOf(words.join(''), edited)?.flat().join('\n') ?? ''
      expect(places.filter((index) => !shown.includes(`new${index};`))).toEqual([])
      expect(Buffer.from(shown).toString()).toBe(shown)
    }
    fc.assert(fc.property(fc.uniqueArray(fc.nat(399), { minLength: 1, maxLength: 6 }), check), {
      seed: 2,
    })
  })
})

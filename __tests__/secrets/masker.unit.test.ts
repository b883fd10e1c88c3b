import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { diff } from '../../src/manifest/field-diff.ts'
import { at, type Json, type JsonMap } from '../../src/manifest/json.ts'
import type { KubeObject } from '../../src/manifest/object.ts'
import { parseYaml } from '../../src/manifest/yaml.ts'
import { type DraftChange, emptyDraft } from '../../src/plan/draft.ts'
import { emptyPlan, type FieldChange, type Plan } from '../../src/plan/plan.ts'
import { FORMATS, renderPlan } from '../../src/report/formats.ts'
import { seal } from '../../src/secrets/conceal.ts'
import { concealEmbedded, withEmbeddedRevealed } from '../../src/secrets/embedded.ts'
import { Masker } from '../../src/secrets/masker.ts'
import { Vault } from '../../src/secrets/vault.ts'
import { embedding, sampling, secretValue, tracesOf } from '../support/hiding-places.ts'

const PLACE = {
  cluster: 'prod',
  kustomization: 'apps',
  id: 'Any/any',
  apiVersion: 'v1',
  cause: 'change',
} as const

function drift(before: Json, after: Json, nearby: string[] = []): DraftChange {
  const fields = diff(before, after).map((field) => ({ ...field, cause: 'change' as const }))
  return { ...PLACE, action: 'drifted', risks: [], fields, nearbySecrets: () => nearby }
}

const planOf = (vault: Vault, ...changes: DraftChange[]): Plan => ({
  ...emptyPlan('', ''),
  ...new Masker(vault).mask({ ...emptyDraft(), changes }),
})

const fieldsOf = (vault: Vault, ...changes: DraftChange[]): FieldChange[] =>
  planOf(vault, ...changes).changes[0]?.fields ?? []

function shown(value: Json): Json {
  const vault = new Vault()
  return new Masker(vault).manifest(concealEmbedded(value, vault), []).manifest
}

describe('a Secret inside another object', () => {
  it('reaches no format, whatever carries, nests, spells, encodes or breaks it', async () => {
    const property = fc.asyncProperty(
      embedding,
      secretValue,
      secretValue,
      async ({ make }, old, current) => {
        fc.pre(old !== current)
        const vault = new Vault()
        const sealed = (value: string | number): KubeObject =>
          seal(make(value) as KubeObject, vault, 'anywhere').object
        const rotation = drift(sealed(old), sealed(current))
        const plan = planOf(vault, rotation, {
          ...rotation,
          action: 'created',
          fields: [],
          manifest: sealed(current),
        })
        const text = (
          await Promise.all(FORMATS.map((format) => renderPlan(plan, format, false)))
        ).join('\n')
        expect(
          [...tracesOf(old, text), ...tracesOf(current, text)],
          JSON.stringify(plan.changes[1]),
        ).toEqual([])
        expect(plan.changes[0]?.fields).toMatchObject([{ masked: true, sameSecret: undefined }])
      },
    )
    await fc.assert(property, { ...sampling(20, 250), endOnFailure: true })
  })

  it('can be put back exactly', () => {
    const property = fc.property(embedding, secretValue, ({ make }, value) => {
      const vault = new Vault()
      expect(withEmbeddedRevealed(concealEmbedded(make(value), vault), vault)).toEqual(make(value))
    })
    fc.assert(property, { seed: 21, numRuns: 150 })
  })

  it('leaves the rest of a text readable, and still YAML', () => {
    const values =
      'replicas: 2\nextra:\n- |\n  kind: Secret\n  stringData:\n    a: "kelp" # was tide\n    b: 7\n  type: Opaque\n'
    expect(shown(values)).toBe(
      'replicas: 2\nextra:\n- |\n  kind: Secret\n  stringData:\n    a: "***" # ***\n    b: ***\n  type: Opaque\n',
    )
    const [parsed] = parseYaml(concealEmbedded(values, new Vault()))
    expect(at(parseYaml(String(at(parsed, 'extra', 0)))[0], 'type')).toBe('Opaque')
  })

  it.each([
    [
      'an alias',
      'own: &a kelp\nkind: Secret\ndata: {a: *a}',
      'own: &a ***\nkind: Secret\ndata: {a: *a}',
    ],
    [
      'a merge key',
      'a: &a {data: {a: kelp}}\nb: {kind: Secret, <<: *a}',
      'a: &a {data: {a: ***}}\nb: {kind: Secret, <<: *a}',
    ],
    [
      'an escape',
      '{"kind":"\\u0053ecret","d\\u0061ta":{"a":"kelp"}}',
      '{"kind":"\\u0053ecret","d\\u0061ta":{"a":"***"}}',
    ],
    ['a patch without kind or target', 'patch: "data: {a: kelp}"', 'patch: "data: {a: ***}"'],
    [
      'a repeated key',
      'stringData: {a: kelp}\nstringData: {a: tide}',
      'stringData: {a: ***}\nstringData: {a: ***}',
    ],
    [
      'values that want quotes',
      'stringData: &all\n  a: !kelp\n  b: &kelp \n  c: {kelp}\n  d:\n  # e: kelp\nsame: *all',
      'stringData: &all\n  a: ***\n  b: *** \n  c: {***}\n  d:\n  # ***\nsame: *all',
    ],
    [
      'a section of one action',
      'stringData:\n  << toYaml "kelp" >>\n',
      'stringData:\n  << toYaml "***" >>\n',
    ],
    [
      "a template's code",
      'stringData:\n  <<- if inputs.on >>\n  a: << inputs.a >>-kelp\n  <<- end >>\n  b: {{ "tide" | b64enc }}{{ include "x" . }}',
      'stringData:\n  <<- if inputs.on >>\n  a: << inputs.a >>***\n  <<- end >>\n  b: {{ "***" | b64enc }}{{ include "x" . }}',
    ],
    [
      'a comment',
      'a: 1\n# kind: Secret\n# data:\n#   a: kelp\nb: 2',
      'a: 1\n# kind: Secret\n# data:\n#   a: ***\nb: 2',
    ],
    [
      'a command',
      `kubectl create secret generic a --from-literal=a=kelp --from-literal="b=kelp tide" \\\n --from-literal=c='kelp tide' --from-literal=d="$D" --docker-password kelp`,
      `kubectl create secret generic a --from-literal=a=*** --from-literal="b=***" \\\n --from-literal=c='***' --from-literal=d="$D" --docker-password ***`,
    ],
    [
      'a kind that a template fills in',
      'kind: << inputs.kind >>\ndata: {a: kelp}',
      'kind: << inputs.kind >>\ndata: {a: ***}',
    ],
    [
      'a word in braces',
      'stringData:\n  a: x{{ kelp }}\n{{ end }}',
      'stringData:\n  a: ***\n{{ end }}',
    ],
    ['gzip', gzipSync('kind: Secret\ndata: {a: kelp}').toString('base64'), '***'],
  ])('is found through %s', (_, text, expected) => expect(shown(text)).toBe(expected))

  it('is found in the arguments of a command, and in a key that a comma cut off', () => {
    const args = (value: string): Json => ['create', 'secret', `--from-literal=a=${value}`]
    expect(shown(args('kelp tide'))).toEqual(args('***'))
    expect(shown({ stringData: { a: 'ke', lp: null, tide: null } })).toEqual({
      stringData: { a: '***', '***': null, '*** (2)': null },
    })
  })

  it('is searched for in a word of many megabytes', () => {
    const word = 'x'.repeat(7_000_000)
    expect(shown({ word })).toEqual({ word })
  })

  it.each<[string, Json]>([
    ['a command for a ConfigMap', 'kubectl create configmap a --from-literal=a=b'],
    ['a reference', { valuesFrom: [{ kind: 'Secret', name: 'login' }], data: { a: 'b' } }],
    [
      'a patch of a ConfigMap',
      { target: { kind: 'ConfigMap' }, patch: '[{op: add, path: /data/a, value: b}]' },
    ],
    [
      'a patch of a label',
      { target: { kind: 'Secret' }, patch: '[{op: add, path: /metadata/labels/a, value: b}]' },
    ],
    [
      'a schema',
      { properties: { stringData: { description: 'The data of a Secret: any kind.' } } },
    ],
    [
      'a ConfigMap beside a reference',
      'kind: ConfigMap\ndata: {a: b}\n---\nfrom: {kind: Secret, name: login}\n',
    ],
  ])('is not seen in %s', (_, value) => expect(shown(value)).toEqual(value))
})

describe('the two sides of a field', () => {
  const vault = new Vault()
  const secret = (value: string): string => vault.conceal({ secret: true, value })
  const variable = (name: string, isSecret: boolean): string =>
    vault.conceal({ secret: isSecret, template: `\${${name}}` })

  it.each([
    ['ecr.eu-west-1.example/api:2', 'ecr.***.example/api:2'],
    ['ghcr.example/api:1', 'ghcr.example/api:1'],
  ])('lose only the copy of a secret that did not change (%s)', (image, after) => {
    const change = drift({ image: 'ecr.eu-west-1.example/api:1' }, { image }, ['eu-west-1'])
    expect(fieldsOf(vault, change)).toMatchObject([
      { before: 'ecr.***.example/api:1', after, sameSecret: true },
    ])
  })

  it('hide what replaces the copy of a secret that did change', () => {
    const rotation = drift(
      { a: secret('Kelp-7741') },
      { a: vault.conceal({ secret: true, encrypted: true }) },
    )
    const copy = drift({ ini: 'a=1\npass=Kelp-7741\n' }, { ini: 'a=1\npass=Tide-9952\n' }, [
      'Kelp-7741',
    ])
    expect(fieldsOf(vault, copy, rotation)).toMatchObject([
      { before: 'a=1\npass=***\n', after: 'a=1\n***\n', masked: true, sameSecret: undefined },
    ])
  })

  it('hide a value that replaces one secret beside another', () => {
    const [a, b] = [variable('A', true), variable('B', true)]
    expect(fieldsOf(vault, drift({ url: `${a}:${b}` }, { url: `kelp:${b}` }))).toMatchObject([
      { after: '***' },
    ])
  })

  it.each([
    ['an edited line', 'a: 1\nb: 2\n', 'a: 3\nc: KEY\nb: 2\n', 'a: 1\nb: 2\n'],
    ['a removed line', 'a: 1\nb: 2\nc: 3\n', 'b: 2\nc: 3\nd: KEY\n', 'a: 1\nb: 2\nc: 3\n'],
    ['no line in its place', 'a: 1\nb: kelp\n', 'a: 2\nc: KEY\n', 'a: 1\n***\n'],
    ['no line of its key', 'a: kelp\nb: 2\nc: 3\n', 'b: 2\nc: 3\na: KEY\n', '***\nb: 2\nc: 3\n'],
    ['no credential', 'pwd=kelp\nb=2\nc=3\n', 'b=2\nc=3\nd=KEY\n', '***\nb=2\nc=3\n'],
    ['no lines of a value', 'a: 1\nb: |\n  ke\n  lp\n', 'a: 2\nb: KEY\n', 'a: 1\n***\n***\n***\n'],
  ])('show %s beside a new secret', (_, old, current, before) => {
    const change = drift({ ini: old }, { ini: current.replace('KEY', variable('KEY', true)) })
    expect(fieldsOf(vault, change)).toMatchObject([{ before }])
  })

  it('lose a secret that is a key, in paths too', () => {
    const change = drift(
      { a: { 'Kelp-7741': 1 } },
      { a: { 'Kelp-7741': 2 }, b: { 'Kelp-7741': 3 } },
      ['Kelp-7741'],
    )
    expect(fieldsOf(vault, change)).toMatchObject([
      { path: 'a.***', after: 2 },
      { path: 'b', after: { '***': 3 } },
    ])
  })

  it('show an edit beside a rotated secret', () => {
    const change = drift({ ini: `a=1\nb=${secret('kelp')}` }, { ini: `a=2\nb=${secret('tide')}` })
    expect(fieldsOf(vault, change)).toMatchObject([
      { after: 'a=2\nb=***', masked: true, sameSecret: undefined },
    ])
  })

  it('cut an ordinary word only under the key of a credential', () => {
    const change = drift({}, { db: { image: 'postgres', password: 'postgres' } }, ['postgres'])
    expect(fieldsOf(vault, change)).toMatchObject([
      { after: { image: 'postgres', password: '***' } },
    ])
  })

  it('hide the items of a list that may stand for one with a secret name', () => {
    const change = drift(
      { users: [{ name: secret('a'), pass: secret('b') }] },
      { users: [{ name: 'kelp', pass: 7741 }] },
    )
    expect(JSON.stringify(fieldsOf(vault, change))).not.toMatch(/kelp|7741/)
  })

  it("hide in a renamed object's manifest what they hide themselves", () => {
    const manifest: JsonMap = { data: { a: 'kelp', b: 'shown' } }
    const change = drift({ data: { a: variable('A', true), b: 'shown' } }, manifest)
    const [masked] = planOf(vault, { ...change, action: 'created', manifest }).changes
    expect(masked?.manifest).toEqual({ data: { a: '***', b: 'shown' } })
  })

  it.each([false, true])(
    'tell an unknown variable from a literal of its spelling (secret: %s)',
    (isSecret) => {
      const zone = variable('ZONE', isSecret)
      expect(
        fieldsOf(
          vault,
          drift({ a: `in ${zone}`, b: 'x' }, { a: 'in ${ZONE}', b: variable('B', false) }),
        ),
      ).toMatchObject([
        { before: 'in <value of ${ZONE}>', after: 'in ${ZONE}' },
        { before: 'x', after: '${B}' },
      ])
      const paths = fieldsOf(vault, drift({ [zone]: 1 }, { '${ZONE}': 1 })).map(({ path }) => path)
      expect(new Set(paths).size).toBe(2)
    },
  )
})

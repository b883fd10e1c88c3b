import { describe, expect, it } from 'vitest'
import { changeTo, expectPlan } from '../support/assertions.ts'
import { yaml } from '../support/manifests.ts'
import { planOf, pullRequest } from '../support/repository.ts'

const config = (rest) => ({ generatorconfigversion: 1, templateset: 'shop', ...rest })
const configs = (...all) => ({ 'envs/qa/generatorconfigs/all.yaml': yaml(...all) })
const template = (body, name = '{{ name }}') => ({
  'envs/qa/templates/shop/page.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${body}\n`,
})
const named = (name, rest = {}, parameters = {}) =>
  config({ id: name, substitution_parameters: { name, ...parameters }, ...rest })

async function build(files) {
  const { status, stdout, stderr } = await (await pullRequest(files)).cli(
    'build',
    'envs/qa',
    '--format',
    'json',
  )
  expect(status, stderr).toBe(0)
  return JSON.parse(stdout).objects.map(({ manifest }) => manifest)
}

describe('nmanifest environments', () => {
  it('plans like a pruning Kustomization, and points at the config and the template', async () => {
    const plan = await planOf(
      { ...template('data: {a: b}'), ...configs(named('ada'), named('bob')) },
      configs(named('ada', { overrides: [{ values: { data: { a: 'c' } } }] }), named('cy')),
    )
    expectPlan(plan, 'drifted ConfigMap/ada', 'deleted ConfigMap/bob', 'created ConfigMap/cy')
    expect(changeTo(plan, 'ConfigMap/cy')).toMatchObject({
      cluster: 'envs/qa',
      source: { file: 'envs/qa/generatorconfigs/all.yaml', line: 11 },
      template: 'envs/qa/templates/shop/page.yaml',
    })
  })

  it('quotes no Secret in an error, and any other line in full', async () => {
    const messageFor = async (body) => {
      const files = { ...template(body), ...configs(named('ada')) }
      return (await planOf(configs(), files)).errors[0].message
    }
    const inSecret = await messageFor('stringData:\n  pass: a{% jibavo %}')
    expect(inSecret).toMatch(/syntax error.*withheld/)
    expect(inSecret).not.toContain('jibavo')
    expect(await messageFor('data:\n  a: a{% jibavo %}')).toContain('jibavo')
  })

  it('lets own parameters beat later imports and those earlier ones, without sharing maps', async () => {
    const all = configs(
      named('third', { import_substitution_parameters: ['first', 'second'] }, { m: { c: 3 } }),
      named('first', {}, { m: { a: 1, b: 1, c: 1 } }),
      named('second', {}, { m: { b: 2 } }),
    )
    expect((await build({ ...template('data: {{ m }}'), ...all })).map(({ data }) => data)).toEqual(
      [{ a: 1, b: 2, c: 3 }, { a: 1, b: 1, c: 1 }, { b: 2 }],
    )
  })

  it('prints values as Python does, with macros, includes and maps in their written order', async () => {
    const lines = {
      '{{ flag }} {{ nothing }} {{ whole }} {{ ratio }} {{ octal }} [{{ undefined }}] {{ 4 / 2 }}':
        'True None 1.0 1.1 8 [] 2.0',
      '{{ list }} {{ map }}': "['a', 1, None] {'z': '<b>', 'a': False}",
      '{% for key, value in map.items() %}{{ key }}={{ value }};{% endfor %}{% for key in map %}{{ key }}{% endfor %}':
        'z=<b>;a=False;za',
      '{% import "macros.j2" as m %}{{ m.twice(name) | upper }} {% raw %}{{ raw }}{% endraw %}':
        'ADAADA {{ raw }}',
      '{{ "%s-%03d" | format(name, 7) }} {{ "x" | int(3) }} {{ map | tojson }} {{ "y" if [] else "n" }} a {{- "b" -}} c':
        'ada-007 3 {"a": false, "z": "\\u003cb\\u003e"} n abc',
    }
    const parameters =
      'name: ada, flag: yes, nothing: ~, whole: 1.0, ratio: 1.10, octal: 010, list: [a, 1, ~], map: {z: <b>, a: no}'
    const files = {
      ...template(
        `data:\n  text: |\n${Object.keys(lines)
          .map((line) => `    ${line}\n`)
          .join('')}`,
      ),
      'envs/qa/templates/shop/macros.j2':
        '{% macro twice(word) %}{{ word }}{{ word }}{% endmacro %}',
      'envs/qa/generatorconfigs/a.yml': `generatorconfigversion: 1\ntemplateset: shop\nsubstitution_parameters: {${parameters}}\n`,
    }
    expect((await build(files))[0].data.text.trimEnd().split('\n')).toEqual(Object.values(lines))
  })

  it.each([
    [
      'an import cycle',
      configs(
        named('a', { import_substitution_parameters: ['b'] }),
        named('b', { import_substitution_parameters: ['a'] }),
      ),
      /cycle: a → b → a/,
    ],
    [
      'an unknown set',
      configs(named('a', { templateset: 'nope' })),
      /template set nope does not exist/,
    ],
    [
      'an override that matches nothing',
      configs(
        named('a', {
          overrides: [
            { manifest: { kind: 'Secret', namespace: null, name: 'a' }, values: { a: 1 } },
          ],
        }),
      ),
      /override 1 names .*Secret/,
    ],
    [
      'an attribute of an undefined name',
      template('data: {a: {{ no.such }} }'),
      /page.yaml.*undefined/,
    ],
    [
      'a reach for the host',
      template("data: {a: {{ ''.constructor.constructor('return process')() }} }"),
      /page.yaml/,
    ],
    [
      'an endless loop',
      template('{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}'),
      /more than 5000000 steps/,
    ],
    ['a vast output', template('{{ "a" * 2000000000 }}'), /more memory/],
    [
      'many large outputs',
      { ...template('# {{ "a" * 15000000 }}'), ...configs(...[...'abcde'].map((id) => named(id))) },
      /the environment prints more than 64 MiB/,
    ],
  ])('gives a clear error for %s, and deletes nothing', async (_, head, message) => {
    const plan = await planOf({ ...template(''), ...configs(named('ada')) }, head)
    expect([plan.changes, plan.errors.map((error) => error.message)]).toEqual([
      [],
      expect.arrayContaining([expect.stringMatching(message)]),
    ])
  })

  it('warns of an unknown import', async () => {
    expectPlan(
      await planOf(
        { ...template(''), ...configs(named('a')) },
        configs(named('a', { import_substitution_parameters: ['typo'] })),
      ),
      'warnings: unknown-import',
    )
  })
})

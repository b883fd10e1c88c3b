import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { parseConfig, parseIgnoreFile } from '../../../src/app/config/parse.ts'

const config = (text: string) => parseConfig({ name: 'plan.yaml', text })
const ignoreFile = (text: string) => parseIgnoreFile({ name: 'ignore.yaml', text })

describe('a configuration', () => {
  it('keeps values as they were typed', async () => {
    const text = `
flux-version: 2.10
helm: False
path: clusters/prod
var: { PORT: 0800, DEBUG: no, EMPTY: "" }
crds:
rules: [{ code: unread-file, level: off }]`
    expect(await config(text)).toEqual({
      errors: [],
      value: {
        'flux-version': '2.10',
        helm: false,
        path: ['clusters/prod'],
        var: { PORT: '0800', DEBUG: 'no', EMPTY: '' },
        rules: [{ code: 'unread-file', level: 'off' }],
      },
    })
  })

  it.each([
    '---\r\nall: true\r\n',
    '{\n\t"$schema": "x",\n\t"all": true\n}',
    '# note\n---\nall: "true"\n---\n',
  ])('may be written as %j', async (text) =>
    expect((await config(text)).value).toMatchObject({ all: true }),
  )

  it.each(['', '# nothing yet\n', '{}'])('may be empty, as %j', async (text) => {
    expect(await config(text)).toEqual({ value: {}, errors: [] })
  })

  it.each<[string, number, RegExp]>([
    [
      'all: true\nfailOn: [changes]',
      2,
      /failOn is an unknown key. The keys here are path, .*fail-on/,
    ],
    ['rule:', 1, /rule is an unknown key/],
    ['kubeconfig: prod.yaml', 1, /kubeconfig cannot be set in this file/],
    [
      'fail-on:\n- changes\n- deletions',
      3,
      /fail-on\[1\] must be one of unchecked, destructive, data-loss/,
    ],
    ['helm: perhaps', 1, /helm must be true or false/],
    ['var: [A=b]', 1, /var must be a map/],
    ['var:\n  A: b\n  not-a-name: c', 3, /var.not-a-name must be named in the form NAME/],
    ['source: { Bucket/a/b: ../other }', 1, /must be a directory inside the repository/],
    ['- all: true', 1, /its content must be a map/],
    ['all: true\n---\nhelm: false', 1, /several YAML documents/],
    ['all: true\nall: false', 2, /not valid YAML: duplicated mapping key/],
    ['rules: { risk: data-loss, level: error }', 1, /rules must be a list of rules/],
    ['rules:\n- risk: data-loss', 2, /rules\[0\].level must be one of off, warning, error/],
    ['rules:\n- level: off', 2, /rules\[0\] must say what it applies to/],
    ['rules:\n- level: off\n  kind:', 3, /rules\[0\].kind must be text/],
    ['rules:\n- level: off\n  codes: [offline]', 3, /rules\[0\].codes is an unknown key/],
    [
      'rules:\n- level: error\n  kind: Deployment|StatefulSet',
      3,
      /rules\[0\].kind must be one name or glob/,
    ],
    [
      'rules:\n- level: error\n  namespace: prod-.*',
      3,
      /rules\[0\].namespace must be one name or glob/,
    ],
    ['rules:\n- { code: unread-files, level: off }', 2, /must be the code of a finding/],
    ['rules:\n- { code: offline, action: deleted, level: error }', 2, /can never match/],
    ['ignore:\n- paths: [/spec]\n  target: Deployment', 3, /ignore\[0\].target must be a map/],
    [
      'ignore:\n- paths: [/spec]\n  targets: { kind: Deployment }',
      3,
      /ignore\[0\].targets is an unknown key/,
    ],
    ['ignore: { paths: [/spec] }', 1, /ignore must be a list of rules/],
  ])('is refused as %j, at its line', async (text, line, message) => {
    const { value, errors } = await config(text)
    expect([value, errors[0]]).toMatchObject([
      undefined,
      {
        code: 'invalid-config',
        source: { file: 'plan.yaml', line },
        message: expect.stringMatching(message),
      },
    ])
  })

  it('of any shape gives either a value or errors that say what is wanted', async () => {
    const key = fc.constantFrom(
      'path',
      'var',
      'ignore',
      'rules',
      'paths',
      'target',
      'level',
      'helm',
      'constructor',
    )
    const { node } = fc.letrec((tie) => ({
      node: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(null, true, 1, '', 'off', '/spec'),
        fc.array(tie('node'), { maxLength: 2 }),
        fc.dictionary(key, tie('node'), { maxKeys: 2 }),
      ),
    }))
    const property = fc.asyncProperty(
      fc.dictionary(key, node, { maxKeys: 2 }),
      async (document) => {
        const { value, errors } = await config(JSON.stringify(document))
        expect(errors.length > 0).toBe(value === undefined)
        expect(errors.filter(({ message }) => message.includes('Invalid input'))).toEqual([])
      },
    )
    await fc.assert(property, { seed: 1, numRuns: 300 })
  })
})

describe('an ignore file', () => {
  const RULES = '[{ paths: [/spec/replicas], target: { kind: Deploy.*, labelSelector: a=b } }]'

  it.each([RULES, `ignore: ${RULES}`, `kind: Kustomization\nspec: { ignore: ${RULES} }`])(
    'may be %j',
    async (text) => {
      expect((await ignoreFile(text)).value).toEqual([
        { paths: ['/spec/replicas'], target: { kind: 'Deploy.*', labelSelector: 'a=b' } },
      ])
    },
  )

  it.each<[string, RegExp]>([
    ['targets: { kind: Deployment }', /targets is an unknown key. The keys here are paths, target/],
    ['target: Deployment', /target must be a map, such as \{ kind: Deployment \}/],
    ['target: [{ kind: Deployment }]', /target must be a map/],
    ['target:', /target must be a map/],
    ['target: { Kind: Deployment }', /target.Kind is an unknown key/],
    ['target: { kind: [Deployment] }', /target.kind must be text/],
    ['target: { kind: "" }', /target.kind must not be empty/],
    ['target: { name: "(" }', /target.name must be a valid regular expression/],
    ['target: { labelSelector: "a b c" }', /target.labelSelector must be a valid label selector/],
  ])('refuses a rule with %j, which would apply to every object', async (line, message) => {
    expect((await ignoreFile(`- paths: [/spec/replicas]\n  ${line}`)).errors).toMatchObject([
      { source: { line: 2 }, message: expect.stringMatching(message) },
    ])
  })

  it.each(['- paths: [spec.replicas]', '- paths: /spec/replicas', '- paths: []', 'paths: [/spec]'])(
    'refuses %j',
    async (text) => expect((await ignoreFile(text)).errors).toHaveLength(1),
  )
})

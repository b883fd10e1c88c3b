import { describe, expect, it } from 'vitest'
import { memoryTree } from '../../src/files/tree.ts'
import { collectInputs } from '../../src/kustomize/collect-inputs.ts'
import { featuresOf } from '../../src/kustomize/controller-settings.ts'
import { type BuildOutline, outlineOf } from '../../src/kustomize/may-yield.ts'

const PLAIN = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: vars\n'

function outline(resource: string, kustomization = ''): BuildOutline {
  const files = {
    'a.yaml': resource,
    'kustomization.yaml': `resources: [a.yaml]\n${kustomization}`,
  }
  const tree = memoryTree(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)]))
  return outlineOf(
    collectInputs(tree, {
      spec: undefined,
      path: '',
      decrypts: false,
      features: featuresOf(undefined),
    }),
  )
}

const patched = (patch: string): BuildOutline =>
  outline(PLAIN, `patches: ${JSON.stringify([{ patch, target: { kind: 'ConfigMap' } }])}`)

describe('what a build may yield', () => {
  it.each([
    ['plain', PLAIN],
    ['quoted', '"apiVersion": "v1"\n"kind": "ConfigMap"\n"metadata": {"name": "vars"}\n'],
    ['JSON', '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"vars"}}'],
    ['escaped', PLAIN.replace('ConfigMap', '"Config\\x4dap"')],
    [
      'in a List',
      'apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: vars}}\n',
    ],
    ['saved on Windows', `\uFEFF${PLAIN.replaceAll('\n', '\r\n')}`],
  ])('is read from a manifest that is %s', (_, text) => {
    expect(outline(text).mayYield({ kind: 'ConfigMap', name: 'vars' })).toBe(true)
    expect(outline(text).mayYield({ kind: 'ConfigMap', name: 'other' })).toBe(false)
    expect(outline(text).mayYield({ kind: 'Secret' })).toBe(false)
  })

  it('leaves out what is commented out', () => {
    expect(outline(PLAIN.replace(/^/gm, '# ')).mayYield({ kind: 'ConfigMap' })).toBe(false)
    expect(
      patched('# - {op: replace, path: /metadata/name, value: other}\n[]').mayYield({
        kind: 'ConfigMap',
        name: 'other',
      }),
    ).toBe(false)
  })

  it('may be named otherwise after a variable, a prefix or a patch in any spelling', () => {
    const outlines = [
      outline(PLAIN.replace('vars', '${NAME}')),
      outline(PLAIN, 'namePrefix: my-'),
      patched('- op: replace\n  path: /metadata/name\n  value: my-vars'),
      patched('[{"op":"replace","path":"\\/metadata\\/name","value":"my-vars"}]'),
    ]
    expect(outlines.map((each) => each.mayYield({ kind: 'ConfigMap', name: 'my-vars' }))).toEqual([
      true,
      true,
      true,
      true,
    ])
  })

  it.each([
    [{ allowNameChange: true }, [true, false]],
    [{ AllowKindChange: true }, [true, true]],
    [{ allowKindChange: false }, [false, false]],
  ])('may be renamed, or of another kind, as far as the options %j allow', (options, expected) => {
    const patch = PLAIN.replace('ConfigMap', 'Secret').replace('vars', 'other')
    const built = outline(
      PLAIN,
      `patches: ${JSON.stringify([{ patch, target: { kind: 'ConfigMap' }, options }])}`,
    )
    expect(['ConfigMap', 'Secret'].map((kind) => built.mayYield({ kind, name: 'other' }))).toEqual(
      expected,
    )
  })

  it('may be of another kind after a patch of the kind', () => {
    expect(
      patched('[{op: replace, path: /kind, value: Secret}]').mayYield({ kind: 'Secret' }),
    ).toBe(true)
  })
})

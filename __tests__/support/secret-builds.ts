import fc from 'fast-check'
import type { Json, JsonMap } from '../../src/manifest/json.ts'
import {
  base64,
  choiceOf,
  damage,
  type Entry,
  embedding,
  patchForm,
  secretWith,
  spelling,
  target,
  whole,
} from './hiding-places.ts'

/** One Flux Kustomization with its directory. Each step of a hiding place adds to it. */
interface Build {
  objects: JsonMap[]
  kustomization: Record<string, Json[]>
  spec: Record<string, Json[]>
  files: Record<string, string | Buffer>
}

type Step = (build: Build, value: string | number) => void

function add(lists: Record<string, Json[]>, field: string, ...items: Json[]): void {
  lists[field] = [...(lists[field] ?? []), ...items]
}

const inData = (value: string | number): Entry => ['data', 'name', base64(String(value))]
const inStringData = (value: string | number): Entry => ['stringData', 'name', String(value)]
const oneLine = (value: string | number): string => String(value).replaceAll('\n', ' ')

/** Where a Secret's value is written, and the field that then holds it. */
interface Origin {
  name: string
  field: string
  write: Step
}

const encoding = choiceOf({ data: inData, stringData: inStringData })

const manifest = fc.tuple(encoding, fc.boolean()).map(([encode, isLocal]): Origin => {
  const annotations = { 'config.kubernetes.io/local-config': 'true' }
  return {
    name: `${encode.name} of a ${isLocal ? 'local ' : ''}manifest`,
    field: `${encode.name}.name`,
    write: ({ objects }, value) =>
      objects.push(secretWith(encode.make(value), isLocal ? { annotations } : {})),
  }
})

const generated = fc
  .tuple(
    choiceOf<(value: string | number, save: (text: string) => string) => JsonMap>({
      literal: (value) => ({ literals: [`name=${value}`] }),
      'env file': (value, save) => ({ envs: [save(`name=${value}\n`)] }),
      file: (value, save) => ({ files: [`name=${save(String(value))}`] }),
      'literal without a key': (value) => ({ literals: ['name=x', String(value)] }),
      'repeated literal': (value) => ({ literals: [`name=${value}`, `name=${value}`] }),
      'value under envs': (value) => ({ envs: [`name=${value}`] }),
      'value under files': (value) => ({ files: [`name=${value}`, String(value)] }),
      'address under files': (value) => ({ files: [`name=db://api:${oneLine(value)}@host`] }),
    }),
    choiceOf<(text: string) => Buffer>({
      'UTF-8': (text) => Buffer.from(text),
      'UTF-16': (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
      'Latin-1': (text) => Buffer.from(text.replace(/\n?$/, 'é\n'), 'latin1'),
    }),
  )
  .map(([form, bytes]): Origin => {
    const write: Step = ({ kustomization, files }, value) => {
      const save = (text: string): string => {
        files['login.env'] = bytes.make(text)
        return 'login.env'
      }
      add(kustomization, 'secretGenerator', { name: 'login', ...form.make(value, save) })
    }
    return { name: `${form.name} in ${bytes.name}`, field: 'data.name', write }
  })

const patched = fc
  .tuple(
    encoding,
    patchForm,
    target,
    spelling,
    fc.noBias(fc.oneof(whole, damage)),
    choiceOf<(build: Build, patch: string, aim: JsonMap) => void>({
      inline: ({ kustomization }, patch, aim) =>
        add(kustomization, 'patches', { patch, target: aim }),
      'in the spec': ({ spec }, patch, aim) => add(spec, 'patches', { patch, target: aim }),
      'in a file': ({ kustomization, files }, patch, aim) => {
        files['patch.yaml'] = patch
        add(kustomization, 'patches', { path: 'patch.yaml', target: aim })
      },
      'in a plugin': ({ kustomization }, patch, aim) => {
        const plugin = {
          apiVersion: 'builtin',
          kind: 'PatchTransformer',
          metadata: { name: 'a' },
          patch,
          target: aim,
        }
        add(kustomization, 'transformers', JSON.stringify(plugin))
      },
    }),
  )
  .map(([encode, form, aim, spell, harm, place]): Origin => {
    const write: Step = (build, value) => {
      build.objects.push(secretWith(encode.make('placeholder')))
      place.make(build, harm.make(spell.make(form.make(encode.make(value)))), aim.make)
    }
    const name = [encode, form, aim, spell, harm, place].map((step) => step.name).join(', ')
    return { name: `patch (${name})`, field: `${encode.name}.name`, write }
  })

const embedded = embedding.map(
  ({ name, make }): Origin => ({
    name,
    field: 'stringData.name',
    write: ({ objects }, value) =>
      objects.push(make(value), secretWith(inStringData('placeholder'))),
  }),
)

const CONTAINER = 'spec.containers.0'
const pod = (container: JsonMap): JsonMap => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'api' },
  spec: { containers: [{ name: 'main', ...container }] },
})

function replacing(fieldPath: string, sourceOptions: JsonMap = {}, options: JsonMap = {}) {
  return ({ kustomization }: Build, field: string): void =>
    add(kustomization, 'replacements', {
      source: { kind: 'Secret', name: 'login', fieldPath: field, options: sourceOptions },
      targets: [{ select: { kind: 'Pod' }, fieldPaths: [fieldPath], options }],
    })
}

const copy = choiceOf<(build: Build, field: string) => void>({
  'not copied': () => {},
  replaced: replacing(`${CONTAINER}.env.0.value`),
  'replaced in part': replacing(
    `${CONTAINER}.args.0`,
    { delimiter: ' ' },
    { delimiter: '=', index: 1 },
  ),
  'replaced into an annotation': replacing('metadata.annotations.copy', {}, { create: true }),
  'split past its end': replacing(`${CONTAINER}.args.0`, { delimiter: '|', index: 3 }),
  'copied by a patch': ({ kustomization }, field) => {
    const patch = JSON.stringify([
      { op: 'copy', from: `/${field.replace('.', '/')}`, path: '/type' },
    ])
    add(kustomization, 'patches', { patch, target: { name: 'login' } })
  },
  'used as a variable': ({ kustomization }, field) =>
    add(kustomization, 'vars', {
      name: 'COPY',
      objref: { apiVersion: 'v1', kind: 'Secret', name: 'login' },
      fieldref: { fieldpath: field },
    }),
})

const overlay = choiceOf<Step>({
  'as it is': () => {},
  moved: ({ spec }) =>
    add(spec, 'patches', { patch: JSON.stringify(pod({ env: [{ name: 'FIRST', value: 'a' }] })) }),
  'beside a patch that fails': ({ spec }) =>
    add(spec, 'patches', {
      patch:
        '- {op: test, path: /stringData, value: null}\n- {op: move, from: /no/where, path: /a}',
      target: { name: '.*' },
    }),
})

/**
 * A secret's way through a real build: where it is written, what copies it, what an overlay does,
 * and how files are spelled.
 */
export const secretBuild = fc
  .tuple(fc.noBias(fc.oneof(manifest, generated, patched, embedded)), copy, overlay, spelling)
  .map(([origin, copying, change, spell]) => ({
    name: [origin, copying, change, spell].map((step) => step.name).join(' > '),
    /** The files below `directory`, and the spec of the Kustomization that builds it. */
    make(
      directory: string,
      value: string | number,
    ): { files: Record<string, string | Buffer>; spec: JsonMap } {
      const objects = [pod({ args: ['--pass=$(COPY)'], env: [{ name: 'PASS', value: 'unset' }] })]
      const build: Build = {
        objects,
        kustomization: { resources: ['all.yaml'] },
        spec: {},
        files: {},
      }
      origin.write(build, value)
      copying.make(build, origin.field)
      change.make(build, value)
      const files = Object.entries({
        ...build.files,
        'all.yaml': objects.map(spell.make).join('\n---\n'),
        'kustomization.yaml': spell.make(build.kustomization),
      })
      return {
        files: Object.fromEntries([
          [`${directory}/kustomization.yaml`, 'resources: [base]'],
          ...files.map(([path, content]) => [`${directory}/base/${path}`, content]),
        ]),
        spec: { ...build.spec, targetNamespace: directory },
      }
    },
  }))

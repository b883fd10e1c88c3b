import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import fc from 'fast-check'
import { stringify } from 'yaml'
import type { Json, JsonMap } from '../../src/manifest/json.ts'
import type { Plan } from '../../src/plan/plan.ts'
import { FORMATS, renderPlan } from '../../src/report/formats.ts'

/** One choice in a composed hiding place. Its name is all that a failing run prints of it. */
export type Choice<T> = { name: string; make: T }

export function choiceOf<T>(choices: Record<string, T>): fc.Arbitrary<Choice<T>> {
  const named = Object.entries(choices).map(([name, make]) => ({
    name,
    make,
    [fc.toStringMethod]: () => name,
  }))
  return fc.noBias(fc.constantFrom(...named))
}

export const base64 = (text: string): string => Buffer.from(text).toString('base64')

const run = (letters: string, length: number): fc.Arbitrary<string> =>
  fc.noBias(fc.string({ unit: fc.constantFrom(...letters), minLength: length, maxLength: length }))
const random = (length: number): fc.Arbitrary<string> =>
  run('bcdfghjklmnprstvwxzBCDFGHJKLMNP23456789', length)

/** Too short and too ordinary to be found by searching for it. */
export const wordLike = fc
  .tuple(
    run('jvz', 1),
    run('aiou', 1),
    run('bgmw', 1),
    run('aiou', 1),
    run('jkvx', 1),
    run('aiou', 1),
  )
  .map((letters) => letters.join(''))

/** Made-up secrets. None is spelled like anything that a report says by itself. */
export const secretValue: fc.Arbitrary<string | number> = fc.noBias(
  fc.oneof(
    random(24).map((text) => `q${text}`),
    wordLike,
    fc
      .tuple(run('JQZ', 1), run('jqz', 1), run('23456789', 1), run('JQZ', 1))
      .map((parts) => parts.join('')),
    fc.integer({ min: 71_000_000, max: 79_999_999 }),
    fc.tuple(random(8), random(8), random(8)).map(([a, b, c]) => `${a} "it's: #${b}\\ ${c}`),
    fc
      .tuple(random(40), random(22))
      .map(([a, b]) => `-----BEGIN KEY-----\n${a}\n${b}==\n-----END KEY-----\n`),
  ),
)

const BLOCK = { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 } as const

export const spelling = choiceOf<(value: Json) => string>({
  block: (value) => stringify(value, BLOCK),
  'sorted keys': (value) => stringify(value, { ...BLOCK, sortMapEntries: true }),
  'folded lines': (value) => stringify(value, { ...BLOCK, lineWidth: 30, blockQuote: false }),
  'double quotes': (value) =>
    stringify(value, {
      ...BLOCK,
      defaultKeyType: 'QUOTE_DOUBLE',
      defaultStringType: 'QUOTE_DOUBLE',
    }),
  'single quotes': (value) =>
    stringify(value, {
      ...BLOCK,
      defaultKeyType: 'QUOTE_SINGLE',
      defaultStringType: 'QUOTE_SINGLE',
    }),
  flow: (value) => stringify(value, { ...BLOCK, collectionStyle: 'flow' }),
  'CRLF and a comment': (value) =>
    `# note\n---\n${stringify(value, BLOCK)}`.replaceAll('\n', '\r\n'),
  JSON: (value) => JSON.stringify(value),
  'indented JSON': (value) => JSON.stringify(value, null, 2),
})

export const whole = choiceOf<(text: string) => string>({ whole: (text) => text })
export const damage = choiceOf<(text: string) => string>({
  'a stray bracket': (text) => `${text}\n]: {\n`,
  'an open quote': (text) => `${text}\nnote: "open\n`,
  'a tab': (text) => `${text}\n\tnote: tab\n`,
  'a script around it': (text) => `#!/bin/sh\nset -e\nkubectl apply -f - <<EOF\n${text}\nEOF\n`,
})

/** A way to write a value as text. */
export const writing = fc
  .tuple(spelling, fc.noBias(fc.oneof(whole, whole, damage)))
  .map(([spell, harm]): Choice<(value: Json) => string> => {
    const name = `${spell.name}, ${harm.name}`
    return Object.assign(
      { name, make: (value: Json) => harm.make(spell.make(value)) },
      { [fc.toStringMethod]: () => name },
    )
  })

/** The section of a Secret, its key, and what stands there. */
export type Entry = [section: string, key: string, value: Json]

export const encoding = fc
  .tuple(fc.boolean(), fc.noBias(fc.constantFrom('key', 'name', 'path', 'type', 'tls.key')))
  .map(
    ([isEncoded, key]) =>
      (value: string | number): Entry =>
        isEncoded ? ['data', key, base64(String(value))] : ['stringData', key, value],
  )

export const secretWith = ([section, key, value]: Entry, metadata: JsonMap = {}): JsonMap => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'login', labels: { team: 'quay' }, ...metadata },
  [section]: { [key]: value },
})

export const target = choiceOf<JsonMap>({
  kind: { kind: 'Secret' },
  pattern: { kind: 'Secre.*' },
  name: { name: 'login' },
  label: { labelSelector: 'team=quay' },
})

export const patchForm = choiceOf<(entry: Entry) => Json>({
  merge: (entry) => secretWith(entry),
  'merge under another kind': (entry) => ({ ...secretWith(entry), kind: 'Any' }),
  'operation on a key': ([section, key, value]) => [
    { op: 'add', path: `/${section}/${key}`, value },
  ],
  'operation on a section': ([section, key, value]) => [
    { value: { [key]: value }, op: 'add', path: `/${section}` },
  ],
})

const content = fc.noBias(
  fc.oneof(
    choiceOf<(entry: Entry) => Json>({
      manifest: (entry) => secretWith(entry),
      list: (entry) => ({ kind: 'List', items: [secretWith(entry)] }),
      generator: ([, key, value]) => ({
        secretGenerator: [{ name: 'login', literals: [`${key}=${value}`] }],
      }),
    }).map((form) => ({ steps: [form], make: form.make })),
    fc.tuple(patchForm, target, writing).map(([form, aim, write]) => ({
      steps: [form, aim, write],
      make: (entry: Entry): Json => ({
        patches: [{ target: aim.make, patch: write.make(form.make(entry)) }],
      }),
    })),
  ),
)

const layer = fc.tuple(
  choiceOf<(inner: Json, write: (value: Json) => string) => Json>({
    'as data': (inner) => ({ extraObjects: [inner] }),
    'as text': (inner, write) => ({ extraObjects: [write(inner)] }),
    'in base64': (inner, write) => ({ encoded: base64(write(inner)) }),
    'in a patch': (inner, write) => ({
      patches: [
        {
          target: { kind: 'Other' },
          patch: write([{ op: 'add', path: '/spec/more', value: inner }]),
        },
      ],
    }),
  }),
  writing,
)

const carrierOf = (
  apiVersion: string,
  kind: string,
  rest: JsonMap,
  annotations?: JsonMap,
): JsonMap => ({
  apiVersion,
  kind,
  metadata: { name: 'carrier', annotations },
  ...rest,
})

const carrier = choiceOf<(inner: Json, write: (value: Json) => string) => JsonMap>({
  'a ConfigMap': (inner, write) =>
    carrierOf('v1', 'ConfigMap', { data: { 'values.yaml': write(inner) } }),
  'a custom kind': (inner) => carrierOf('example.org/v1', 'Bundle', { spec: inner }),
  'a template': (inner, write) =>
    carrierOf('example.org/v1', 'Bundle', {
      spec: { template: `{{- if .on }}\n${write(inner)}\n{{- end }}\n` },
    }),
  'an annotation': (inner, write) =>
    carrierOf('v1', 'Service', {}, { 'kapp.k14s.io/original': write(inner) }),
  "a Secret's annotation": (inner, write) =>
    carrierOf('v1', 'Secret', {}, { 'example.org/copy': write(inner) }),
})

/** A Secret, or a patch of one, inside up to two further layers inside some other object. */
export const embedding = fc
  .tuple(encoding, content, fc.noBias(fc.array(layer, { maxLength: 2 })), carrier, writing)
  .map(([encode, core, layers, outer, write]) => {
    const name = [...core.steps, ...layers.flat(), outer, write]
      .map((step) => step.name)
      .join(' > ')
    const make = (value: string | number): JsonMap => {
      const nested = layers.reduce(
        (inner, [wrap, as]) => wrap.make(inner, as.make),
        core.make(encode(value)),
      )
      return outer.make(nested, write.make)
    }
    return { name, make, [fc.toStringMethod]: () => name }
  })

/** FLUX_PLAN_TEST_SEED tries other hiding places than the usual ones. */
export const sampling = (seed: number, numRuns: number): { seed: number; numRuns: number } => ({
  seed: Number(process.env.FLUX_PLAN_TEST_SEED ?? seed),
  numRuns,
})

/** A plan in every format, and all that some further commands print. */
export async function allOutput(
  repository: { cli(...args: string[]): Promise<{ stdout: string; stderr: string }> },
  plan: Plan,
  ...commands: string[][]
): Promise<string> {
  const texts = await Promise.all(FORMATS.map((format) => renderPlan(plan, format, false)))
  for (const command of commands) {
    const { stdout, stderr } = await repository.cli(...command)
    texts.push(stdout, stderr)
  }
  return texts.join('\n')
}

/** The name and the content of every file below a directory, unpacked if it is compressed. */
export function textsBelow(directory: string): string {
  const entries = existsSync(directory)
    ? readdirSync(directory, { recursive: true, withFileTypes: true })
    : []
  const contentOf = (path: string): string => {
    const bytes = readFileSync(path)
    return (bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes).toString()
  }
  return entries
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => `${name}\n${contentOf(join(parentPath, name))}`)
    .join('\n')
}

const PIECE = 7

/**
 * The pieces of a secret that are in a text: plain, in capitals, in base64 at any alignment, or as
 * a list of bytes.
 */
export function tracesOf(secret: string | number, text: string): string[] {
  const parts = String(secret)
    .replace(/-----.*-----|it's/g, ' ')
    .match(/\w{4,}/g)
  const piecesOf = (form: string): string[] =>
    Array.from({ length: Math.max(1, form.length - PIECE + 1) }, (_, at) =>
      form.slice(at, at + PIECE),
    )
  const forms = (parts ?? []).flatMap((part) => {
    const encoded = [0, 1, 2].map((skip) => base64(part.slice(skip)).replace(/.=+$/, ''))
    const bytes = [...Buffer.from(part.slice(0, PIECE))]
    const lists = [
      bytes.join(' '),
      bytes.join(','),
      bytes.join(' 0 '),
      Buffer.from(bytes).toString('hex'),
    ]
    return [
      ...[part, part.toUpperCase(), ...encoded.filter(({ length }) => length > 5)].flatMap(
        piecesOf,
      ),
      ...lists,
    ]
  })
  // Whatever a text holds in base64 counts too, however often it was encoded.
  const layers = [text]
  for (const current of layers)
    for (const encoded of new Set(current.match(/[A-Za-z0-9+/]{40,}/g)))
      layers.push(Buffer.from(encoded, 'base64').toString())
  return forms.filter((form) => layers.some((each) => each.includes(form)))
}

import { type TreeFile, textOf } from '../files/tree.ts'
import {
  entriesOf,
  isMap,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  type Pointer,
} from '../manifest/json.ts'
import { parseYaml, YamlError } from '../manifest/yaml.ts'
import { type Failure, failed } from '../plan/finding.ts'

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization']

type Shape = 'text' | 'texts by key' | 'any' | [Shape] | { [field: string]: Shape }

const fields = (shape: Shape, names: string): Record<string, Shape> =>
  Object.fromEntries(names.split(/\s+/).map((name) => [name, shape]))

const ID = fields('text', 'group version kind name namespace')
const SELECTOR = { ...ID, ...fields('text', 'labelSelector annotationSelector') }
const PATCH: Shape = { ...fields('text', 'path patch'), target: SELECTOR, options: 'any' }
const GENERATOR_OPTIONS = {
  ...fields('texts by key', 'labels annotations'),
  ...fields('any', 'disableNameSuffixHash immutable'),
}
const GENERATOR = {
  ...fields('text', 'name namespace behavior env'),
  ...fields(['text'], 'literals files envs'),
  options: GENERATOR_OPTIONS,
}
const IMAGE = fields('text', 'name newName newTag tagSuffix digest')
const REPLACEMENT: Shape = {
  ...fields('text', 'path sourceValue'),
  source: { ...ID, fieldPath: 'text', options: 'any' },
  targets: [{ select: SELECTOR, reject: [SELECTOR], fieldPaths: ['text'], options: 'any' }],
}
const KUSTOMIZATION: Shape = {
  ...fields('text', 'apiVersion kind namePrefix nameSuffix namespace'),
  ...fields(
    ['text'],
    `resources bases components crds configurations generators transformers validators
    buildMetadata patchesStrategicMerge`,
  ),
  ...fields('texts by key', 'commonLabels commonAnnotations openapi'),
  ...fields('any', 'vars sortOptions helmGlobals helmCharts helmChartInflationGenerator'),
  ...fields([PATCH], 'patches patchesJson6902'),
  ...fields([IMAGE], 'images imageTags'),
  metadata: {
    ...fields('text', 'name namespace'),
    ...fields('texts by key', 'labels annotations'),
  },
  labels: [{ pairs: 'texts by key', ...fields('any', 'includeSelectors includeTemplates fields') }],
  replicas: [{ name: 'text', count: 'any' }],
  replacements: [REPLACEMENT],
  configMapGenerator: [GENERATOR],
  secretGenerator: [{ ...GENERATOR, type: 'text' }],
  generatorOptions: GENERATOR_OPTIONS,
}
const PLUGIN: Shape = {
  ...fields('text', 'kind path targetFilePath env'),
  ...fields(['text'], 'paths files envs literals'),
  replacements: [REPLACEMENT],
}
const FIELD_SPEC = { ...fields('text', 'group version kind path'), create: 'any' } as const
/** A file under `configurations` (kustomize, builtinconfig/transformerconfig.go). */
const CONFIGURATION: Shape = {
  ...fields(
    [FIELD_SPEC],
    `namePrefix nameSuffix namespace commonLabels labels templateLabels commonAnnotations
    varReference images replicas`,
  ),
  nameReference: [{ ...fields('text', 'group version kind'), fieldSpecs: [FIELD_SPEC] }],
}

// Go matches JSON keys by Unicode case folding, so `FILES` and `fileſ` both mean `files`.
const folded = (key: string): string => key.toUpperCase().toLowerCase()

const knownName = (shape: Record<string, Shape>, key: string): string | undefined =>
  Object.hasOwn(shape, key) ? key : Object.keys(shape).find((name) => folded(name) === folded(key))

/**
 * Spells the known fields as kustomize documents them. `lenient` also drops unknown fields and
 * turns scalars into text, as Flux does when it reads the file at `spec.path`.
 */
function conform(value: Json, shape: Shape, lenient: boolean): Json {
  if (shape === 'any' || value === null) return value
  if (shape === 'text') return lenient && typeof value !== 'object' ? String(value) : value
  if (Array.isArray(shape))
    return Array.isArray(value) ? value.map((item) => conform(item, shape[0], lenient)) : value
  if (!isMap(value)) return value
  if (shape === 'texts by key')
    return Object.fromEntries(
      entriesOf(value).map(([key, item]) => [key, conform(item, 'text', lenient)]),
    )
  // Go sorts the keys on the way to JSON, so of two spellings the later in that order wins.
  const entries = entriesOf(value).sort(([a], [b]) => (a < b ? -1 : 1))
  return Object.fromEntries(
    entries.flatMap(([key, item]) => {
      const name = knownName(shape, key)
      if (name) return [[name, conform(item, shape[name] as Shape, lenient)]]
      return lenient ? [] : [[key, item]]
    }),
  )
}

export function invalidYaml(error: YamlError, path: string, file: TreeFile | undefined): Failure {
  const name = file?.repoPath ?? path
  const source = file?.repoPath ? { file: file.repoPath, line: error.line } : undefined
  const message = `${name}${error.line ? `, line ${error.line},` : ''} is not valid YAML: ${error.message}.`
  return failed('invalid-yaml', message, {
    source,
    remedy: 'Fix it, or leave it out of the build.',
  })
}

export function parseFile(path: string, file: TreeFile, lastKeyWins: boolean): Json[] {
  try {
    return parseYaml(textOf(file), { lastKeyWins })
  } catch (error) {
    throw error instanceof YamlError ? invalidYaml(error, path, file) : error
  }
}

export function conformKustomization(document: JsonMap, lenient: boolean): JsonMap {
  return conform(document, KUSTOMIZATION, lenient) as JsonMap
}

/** The fields of a kustomization, or of a file under `configurations`, that kustomize refuses. */
export function unknownFieldsIn(
  document: Json,
  role: 'kustomization' | 'configuration',
): Pointer[] {
  const search = (value: Json, shape: Shape, pointer: Pointer): Pointer[] => {
    if (typeof shape === 'string') return []
    if (Array.isArray(shape))
      return listAt(value).flatMap((item, index) => search(item, shape[0], [...pointer, index]))
    return entriesOf(mapAt(value)).flatMap(([key, item]) => {
      const inner = shape[knownName(shape, key) ?? '']
      return inner ? search(item, inner, [...pointer, key]) : [[...pointer, key]]
    })
  }
  return search(document, role === 'kustomization' ? KUSTOMIZATION : CONFIGURATION, [])
}

export function readPluginConfig(document: Json): Json {
  return conform(document, PLUGIN, false)
}

export function readReplacements(document: Json | undefined): Json[] {
  return [document ?? []].flat().map((replacement) => conform(replacement, REPLACEMENT, false))
}

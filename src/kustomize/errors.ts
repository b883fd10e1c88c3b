import { isUtf8 } from 'node:buffer'
import { documentsOf, type TreeFile, textOf } from '../files/tree.ts'
import { cached } from '../lib/memo.ts'
import { entriesOf, isMap, type Json, mapAt, textAt } from '../manifest/json.ts'
import { flattenLists, missingIdentityField } from '../manifest/object.ts'
import { placeDocuments } from '../manifest/positions.ts'
import {
  type AliasGrowth,
  checkGrowth,
  growthOfText,
  parseYaml,
  tryParseYaml,
  YamlError,
  YamlLimitError,
} from '../manifest/yaml.ts'
import { type Failure, failed, unknowable } from '../plan/finding.ts'
import { isCiphertext } from '../secrets/sops.ts'
import { LIMITS } from '../system/limits.ts'
import { displayPath, type Inputs } from './inputs.ts'
import { invalidYaml } from './kustomization-file.ts'
import { checkCount } from './limits.ts'
import { outlineOf } from './may-yield.ts'
import { unknownFieldFailure } from './unknown-field.ts'

const MESSAGE_LENGTH = 1500

/** What an error that cannot be quoted means, by the words in it. */
const KNOWN_CAUSES = [
  ['illegal base64', "a Secret's data is not valid base64"],
  ['is out of bounds for value', "a replacement's index is past the last part of its value"],
  ['illegally repeats the key', 'a generator has one key twice'],
  ['testing value', 'the test of a JSON patch fails'],
  [
    'trouble configuring builtin Patch',
    'a patch is neither a strategic merge patch nor a JSON patch',
  ],
  ['yaml: ', 'a patch or a value is not valid YAML'],
] as const

function manifestFiles(inputs: Inputs): { path: string; file: TreeFile; isResource: boolean }[] {
  return [...inputs.files].flatMap(([path, { role, file }]) =>
    file && (role === 'resource' || role === 'patch')
      ? [{ path: displayPath(inputs, path), file, isResource: role === 'resource' }]
      : [],
  )
}

function yamlErrorIn(file: TreeFile): YamlError | undefined {
  try {
    parseYaml(textOf(file))
    return undefined
  } catch (error) {
    if (error instanceof YamlError) return error
    throw error
  }
}

function overLimit(error: YamlError, path: string, file: TreeFile | undefined): Failure {
  return failed('limit-exceeded', `${path} is refused: ${error.message}.`, {
    remedy: 'Simplify it.',
    source: file && invalidYaml(error, path, file).finding.source,
  })
}

const growths = new WeakMap<TreeFile, AliasGrowth>()

/** The limit holds for a build as a whole, since many small files cost as much as one large one. */
function checkAliases(inputs: Inputs): void {
  const total = { values: 0, characters: 0 }
  const add = (growth: () => AliasGrowth, path: string, file?: TreeFile): void => {
    try {
      const { values, characters } = growth()
      total.values += values
      total.characters += characters
      checkGrowth(total)
    } catch (error) {
      throw error instanceof YamlLimitError ? overLimit(error, path, file) : error
    }
  }
  for (const { path, file, isResource } of manifestFiles(inputs))
    if (isResource) add(() => cached(growths, file, () => growthOfText(textOf(file))), path, file)
  for (const { text } of inputs.traits.patches) add(() => growthOfText(text), 'A patch')
}

/**
 * Kustomize expands aliases without any limit, and its time grows with the square of the objects,
 * so both are measured first.
 */
export function checkLimits(inputs: Inputs): void {
  const resources = manifestFiles(inputs).filter(({ isResource }) => isResource)
  const sumOf = (count: (file: TreeFile) => number): number =>
    resources.reduce((sum, { file }) => sum + count(file), 0)
  // Every object has a kind, so most builds are known to be small without parsing them.
  const mayBeTooMany =
    sumOf((file) => textOf(file).split('kind').length - 1) > LIMITS.objectsPerBuild
  if (mayBeTooMany) {
    checkCount(sumOf((file) => textOf(file).split('\nkind:').length - 1))
    checkCount(sumOf((file) => documentsOf(file).length))
  }
  checkAliases(inputs)
}

/** `{{ x }}` is valid YAML: a map whose key is a map, which JSON cannot hold. */
function hasMapAsKey(value: Json): boolean {
  if (Array.isArray(value)) return value.some(hasMapAsKey)
  return (
    isMap(value) &&
    entriesOf(value).some(([key, item]) => key === '[object Object]' || hasMapAsKey(item))
  )
}

function templateErrorIn(file: TreeFile): YamlError | undefined {
  if (!documentsOf(file).some(hasMapAsKey)) return undefined
  const lines = textOf(file).split('\n')
  const index = lines.findIndex(
    (line) => line.includes('{{') && tryParseYaml(line).some(hasMapAsKey),
  )
  return new YamlError(
    'it holds a template expression, which nothing renders',
    index < 0 ? undefined : index + 1,
  )
}

function encodingErrorIn(file: TreeFile): YamlError | undefined {
  const index = isUtf8(file.read())
    ? -1
    : textOf(file)
        .split('\n')
        .findIndex((line) => line.includes('\ufffd'))
  return index < 0 ? undefined : new YamlError('it is not saved as UTF-8', index + 1)
}

function faultInResource(path: string, file: TreeFile): Failure | undefined {
  for (const { value, line } of placeDocuments(textOf(file))) {
    // Kustomize itself does not mind a missing apiVersion.
    const field = flattenLists([value()])
      .map((item) => missingIdentityField({ ...mapAt(item), apiVersion: 'v1' }))
      .find(Boolean)
    if (!field) continue
    const problem = isMap(value()) ? `has no ${field}` : 'is not a Kubernetes object'
    return failed('invalid-manifest', `${path}: the document at line ${line} ${problem}.`, {
      remedy: 'Fix it, or leave the file out with .sourceignore or a kustomization.yaml.',
      source: file.repoPath ? { file: file.repoPath, line } : undefined,
    })
  }
  return undefined
}

function encryptedPatch(inputs: Inputs): Failure | undefined {
  const patches = outlineOf(inputs).patches()
  if (!patches.some((patch) => isCiphertext(textAt(patch, 'kind') ?? ''))) return undefined
  return unknowable(
    'unknown-value',
    "A patch's kind and name are encrypted, so it cannot be applied.",
    {
      remedy: 'Encrypt only its values, with --encrypted-regex.',
    },
  )
}

/** Explains a failed build from its files, which gives a line and quotes nothing. */
export function faultInInputs(inputs: Inputs): Failure | undefined {
  for (const { path, file, isResource } of manifestFiles(inputs)) {
    const error = encodingErrorIn(file) ?? yamlErrorIn(file) ?? templateErrorIn(file)
    if (error)
      return error instanceof YamlLimitError
        ? overLimit(error, path, file)
        : invalidYaml(error, path, file)
    const fault = isResource ? faultInResource(path, file) : undefined
    if (fault) return fault
  }
  return encryptedPatch(inputs)
}

function remedyFor(output: string, { kustomization }: Inputs): string {
  if (/helm/i.test(output) && kustomization.helmCharts)
    return 'Flux cannot run helmCharts; use a HelmRelease.'
  if (output.includes('number of previous names'))
    return "Remove the comma from an object's name, namespace or kind."
  return 'Fix the kustomization.'
}

function causeIn(output: string): string {
  const cause = output
    .replace(/^# Warning.*\n/gm, '')
    .replace(/^Error: /, '')
    .replace(/\ngoroutine \d+ \[.*/s, '')
    // Each level of bases wraps the cause in a note that it is no plain file.
    .replace(/^.*(must resolve to a file'?|is a directory'): /s, '')
    // Go's addresses differ from run to run.
    .replace(/ &\{(?:0x[0-9a-f]+ ?)+\}/g, '')
    .replace(/\b(source|remote-\w{12})\//g, '')
    .replace(/\s+/g, ' ')
    .trim()
  if (cause.length <= MESSAGE_LENGTH) return cause
  return `${cause.slice(0, MESSAGE_LENGTH / 2)} … ${cause.slice(-MESSAGE_LENGTH / 2)}`
}

/**
 * `error` may hold secrets, and only tells which file and which known cause it is about. `quotable`
 * holds none.
 */
export function buildFailure(inputs: Inputs, error: string, quotable: string | undefined): Failure {
  const mentioned = [...inputs.files].filter(([path]) =>
    error.includes(path.slice(path.lastIndexOf('/'))),
  )
  const blamed = mentioned.at(-1)?.[1].file ?? [...inputs.files.values()][0]?.file
  const source = blamed?.repoPath ? { file: blamed.repoPath } : undefined
  const unknownField = quotable && unknownFieldFailure(inputs, quotable)
  if (unknownField) return unknownField
  if (quotable !== undefined)
    return failed('build-failed', `kustomize build failed: ${causeIn(quotable)}.`, {
      remedy: remedyFor(quotable, inputs),
      source,
    })
  const cause =
    KNOWN_CAUSES.find(([words]) => error.includes(words))?.[1] ?? 'it cannot use a secret value'
  return failed(
    'build-failed',
    `kustomize build failed: ${cause}. Its own message may quote a secret, and is withheld.`,
    {
      remedy: 'Run kustomize build on your own machine to read it.',
      source,
    },
  )
}

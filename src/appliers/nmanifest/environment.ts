import { fileURLToPath } from 'node:url'
import { joinInside, type TreeFile, textOf } from '../../files/tree.ts'
import { displayPath, type Inputs } from '../../kustomize/inputs.ts'
import { checkCount } from '../../kustomize/limits.ts'
import { sortBy } from '../../lib/collections.ts'
import {
  at,
  isMap,
  type Json,
  type JsonMap,
  mapAt,
  mergeDeep,
  toJsonText,
} from '../../manifest/json.ts'
import { isKubeObject, keyOf, missingIdentityField, refOf } from '../../manifest/object.ts'
import { parseYaml, YamlError } from '../../manifest/yaml.ts'
import { asFailure, type Finding, failed, warning } from '../../plan/finding.ts'
import { seal } from '../../secrets/conceal.ts'
import { concealCutOffKeys } from '../../secrets/keys.ts'
import type { Vault } from '../../secrets/vault.ts'
import { holdsSecretAt } from '../../secrets/written-secrets.ts'
import { LIMITS, MIB } from '../../system/limits.ts'
import { run, withCore } from '../../system/process.ts'
import type { Build, BuiltObject } from '../kustomization/post-build.ts'
import {
  configError,
  createParameterResolver,
  type GeneratorConfig,
  readConfigs,
} from './configs.ts'
import { CONFIGS, TEMPLATES } from './layout.ts'
import { PYTHON_SCHEMA } from './python-yaml.ts'
import type { TemplateJob, WorkerReply } from './template-worker.ts'

const WASM_PAGE_BYTES = 65_536
const MEMORY_FLAGS = [
  `--wasm-max-mem-pages=${LIMITS.environmentMemoryBytes / WASM_PAGE_BYTES}`,
  `--max-old-space-size=${LIMITS.environmentMemoryBytes / MIB}`,
]

interface GeneratedDocument {
  document: JsonMap
  template: string
}

/**
 * Templates come from a pull request, so they run in WebAssembly, in a process of their own with
 * capped memory and time.
 */
async function renderTemplates(job: TemplateJob): Promise<WorkerReply[]> {
  const worker = fileURLToPath(new URL('template-worker.js', import.meta.url))
  const options = { input: JSON.stringify(job), seconds: LIMITS.templateSeconds }
  const result = await withCore(() => run(process.execPath, [...MEMORY_FLAGS, worker], options))
  if (!result.ok)
    throw failed('limit-exceeded', 'Rendering the templates ran out of memory. Simplify them.')
  return JSON.parse(result.stdout.toString()) as WorkerReply[]
}

function templateSets(inputs: Inputs): TemplateJob['sets'] {
  const sets: TemplateJob['sets'] = Object.create(null)
  const prefix = `${joinInside(inputs.root, TEMPLATES)}/`
  for (const [path, { file }] of sortBy(inputs.files, ([name]) => name)) {
    const [, set, name] =
      /^([^/]+)\/(.+)$/s.exec(path.startsWith(prefix) ? path.slice(prefix.length) : '') ?? []
    if (set && name && file) sets[set] = [...(sets[set] ?? []), [name, textOf(file)]]
  }
  return sets
}

const coordinates = (kind: Json | undefined, holder: Json | undefined): string =>
  toJsonText([kind ?? null, at(holder, 'namespace') ?? null, at(holder, 'name') ?? null])

function applyOverrides(config: GeneratorConfig, objects: Map<string, GeneratedDocument>): void {
  for (const [index, override] of config.overrides.entries()) {
    const fail = (problem: string): never => {
      throw configError(config.source, `override ${index + 1} ${problem}`)
    }
    const manifest = at(override, 'manifest')
    if (Object.keys(mapAt(override, 'values')).length === 0)
      fail('has no values. Give it a map to merge into the object.')
    if (manifest === undefined && objects.size !== 1)
      fail(
        `needs a manifest, since the config renders ${objects.size} objects. Add its kind, namespace and name.`,
      )
    const lacking =
      manifest === undefined
        ? undefined
        : ['kind', 'namespace', 'name'].find((field) => at(manifest, field) === undefined)
    if (lacking)
      fail(
        `has no manifest.${lacking}. Give all three keys, with "namespace: null" for an object without one.`,
      )
    const key =
      manifest === undefined
        ? [...objects.keys()].join()
        : coordinates(at(manifest, 'kind'), manifest)
    const target =
      objects.get(key) ??
      fail(`names ${key}, which the config does not render. Check its kind, namespace and name.`)
    target.document = mergeDeep(target.document, mapAt(override, 'values'))
  }
}

/**
 * The engine's error is a fixed kind and then a detail, which may quote the line. A password with
 * braces in it reads as code, so the detail is withheld on a line that holds a Secret's value.
 */
function quotable(
  { message, line, isLimit }: NonNullable<WorkerReply['error']>,
  template: TreeFile | undefined,
): string {
  if (isLimit || !template || !holdsSecretAt(textOf(template), line)) return message
  return `${message.split(':')[0]}. The details may quote a Secret, and are withheld`
}

function objectsOf(
  config: GeneratorConfig,
  result: WorkerReply,
  inputs: Inputs,
  vault: Vault,
): BuiltObject[] {
  const pathOf = (template: string): string =>
    joinInside(inputs.root, TEMPLATES, config.set, template)
  const templateError = (template: string, problem: string, line?: number): never => {
    const source = { file: displayPath(inputs, pathOf(template)), line }
    throw failed(
      result.error?.isLimit ? 'limit-exceeded' : 'nmanifest-failed',
      `${source.file}, rendered for ${config.source.file}: ${problem}. Fix the template or its parameters.`,
      { source },
    )
  }
  if (result.error) {
    const { template, line } = result.error
    templateError(template, quotable(result.error, inputs.files.get(pathOf(template))?.file), line)
  }
  const objects = new Map<string, GeneratedDocument>()
  for (const [template, text] of result.outputs) {
    try {
      for (const document of parseYaml(text, { lastKeyWins: true, schema: PYTHON_SCHEMA })) {
        if (isMap(document) && isMap(document.metadata))
          objects.set(coordinates(document.kind, document.metadata), {
            document: concealCutOffKeys(document, () => text, vault),
            template,
          })
        else if (document !== null || /^---/m.test(text))
          templateError(template, 'a document is empty or has no metadata')
      }
    } catch (error) {
      if (!(error instanceof YamlError)) throw error
      templateError(
        template,
        `line ${error.line} of the result is not valid YAML: ${error.message}`,
      )
    }
  }
  applyOverrides(config, objects)
  return [...objects.values()].map(({ document, template }) => {
    if (!isKubeObject(document))
      return templateError(template, `an object has no ${missingIdentityField(document)}`)
    return {
      ...seal(document, vault, 'anywhere'),
      origin: config.path,
      generatedBy: { line: config.source.line, template: pathOf(template) },
    }
  })
}

/**
 * Renders an environment as nmanifest does, but in sorted order and without sharing maps between
 * configs.
 */
export async function renderEnvironment(inputs: Inputs, vault: Vault): Promise<Build> {
  const failures: Finding[] = []
  const warnings: Finding[] = []
  const gathering = <T>(work: () => T[]): T[] => {
    try {
      return work()
    } catch (error) {
      failures.push(asFailure(error).finding)
      return []
    }
  }
  const configFiles = [...inputs.files].filter(([path]) =>
    path.startsWith(`${joinInside(inputs.root, CONFIGS)}/`),
  )
  const configs = configFiles.flatMap(([path, { file }]) =>
    gathering(() => (file ? readConfigs(path, file) : [])),
  )
  const sets = templateSets(inputs)
  const parametersOf = createParameterResolver(configs, warnings)
  const renders = configs.flatMap((config) =>
    gathering(() => {
      if (!sets[config.set])
        throw configError(
          config.source,
          `the template set ${config.set} does not exist. Add templates/${config.set}/, or name another.`,
        )
      return [{ config, parameters: parametersOf(config) }]
    }),
  )
  const results = await renderTemplates({
    sets,
    renders: renders.map(({ config, parameters }) => ({ set: config.set, parameters })),
  })
  const objects = new Map<string, BuiltObject>()
  for (const [index, result] of results.entries()) {
    const { config } = renders[index] as { config: GeneratorConfig }
    for (const built of gathering(() => objectsOf(config, result, inputs, vault))) {
      const key = keyOf(refOf(built.object))
      if (objects.has(key))
        warnings.push(
          warning(
            'double-owner',
            `Two configs render ${key.trim()}; the later one is planned. Give each its own name.`,
            { source: config.source },
          ),
        )
      objects.set(key, built)
    }
  }
  checkCount(objects.size)
  return { objects: [...objects.values()], failures, warnings }
}

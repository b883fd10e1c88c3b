import { type TreeFile, textOf } from '../../files/tree.ts'
import { invalidYaml } from '../../kustomize/kustomization-file.ts'
import { cached } from '../../lib/memo.ts'
import {
  at,
  isMap,
  type Json,
  type JsonMap,
  mapAt,
  mergeDeep,
  textAt,
} from '../../manifest/json.ts'
import { placeDocuments } from '../../manifest/positions.ts'
import { parseYaml, YamlError } from '../../manifest/yaml.ts'
import { type Failure, type Finding, failed, warning } from '../../plan/finding.ts'
import type { SourceLocation } from '../../plan/plan.ts'
import { LIMITS } from '../../system/limits.ts'
import { PARAMETER_SCHEMA, PYTHON_SCHEMA } from './python-yaml.ts'

export interface GeneratorConfig {
  /** The workspace path of its file. */
  path: string
  source: SourceLocation & { line: number }
  id: string | undefined
  set: string
  imports: string[]
  parameters: JsonMap
  overrides: Json[]
}

export function configError(source: SourceLocation, message: string): Failure {
  return failed('nmanifest-failed', `${source.file}: ${message}`, { source })
}

function toConfig(
  path: string,
  source: GeneratorConfig['source'],
  document: JsonMap,
  parameters: Json | undefined,
): GeneratorConfig {
  const list = (field: string): Json[] => {
    const value = document[field] === undefined ? [] : document[field]
    if (!Array.isArray(value))
      throw configError(source, `${field} must be a list. Give it entries, or remove it.`)
    return value
  }
  const set = textAt(document, 'templateset')
  if (!set) throw configError(source, 'the config has no templateset. Name a folder of templates/.')
  if (parameters !== undefined && !isMap(parameters))
    throw configError(
      source,
      'substitution_parameters must be a map. Give it entries, or remove it.',
    )
  const id = document.id === undefined ? undefined : String(document.id)
  return {
    path,
    source,
    id,
    set,
    imports: list('import_substitution_parameters').map(String),
    parameters: mapAt(parameters),
    overrides: list('overrides'),
  }
}

export function readConfigs(path: string, file: TreeFile): GeneratorConfig[] {
  const text = textOf(file)
  const name = file.repoPath ?? path
  try {
    const placed = placeDocuments(text)
    const documents = parseYaml(text, { lastKeyWins: true, schema: PYTHON_SCHEMA })
    if (/^---/m.test(text) && documents.includes(null))
      throw configError(
        { file: name },
        'it has an empty document, on which nmanifest fails. Remove the stray "---".',
      )
    const forTemplates = parseYaml(text, { lastKeyWins: true, schema: PARAMETER_SCHEMA })
    return documents.flatMap((document, index) => {
      if (!isMap(document) || !('generatorconfigversion' in document)) return []
      return [
        toConfig(
          path,
          { file: name, line: placed[index]?.line ?? 1 },
          document,
          at(forTemplates[index], 'substitution_parameters'),
        ),
      ]
    })
  } catch (error) {
    throw error instanceof YamlError ? invalidYaml(error, path, file) : error
  }
}

/** Gives each config its parameters: its own beat later imports, which beat earlier ones. */
export function createParameterResolver(
  configs: GeneratorConfig[],
  warnings: Finding[],
): (config: GeneratorConfig) => JsonMap {
  const resolved = new Map<GeneratorConfig, JsonMap>()
  const resolve = (config: GeneratorConfig, importers: GeneratorConfig[]): JsonMap => {
    if (importers.includes(config)) {
      const cycle = [...importers.slice(importers.indexOf(config)), config].map(({ id }) => id)
      throw configError(
        config.source,
        `imports form a cycle: ${cycle.join(' → ')}. Remove one of them.`,
      )
    }
    if (importers.length > LIMITS.kustomizationDepth)
      throw configError(
        config.source,
        `imports nest more than ${LIMITS.kustomizationDepth} deep. Flatten them.`,
      )
    return cached(resolved, config, () => {
      const imported = config.imports.map((id) => {
        const [found, second] = configs.filter((candidate) => candidate.id === id)
        if (second)
          throw configError(
            config.source,
            `it imports ${id}, which both ${found?.source.file} and ${second.source.file} define. Rename one.`,
          )
        if (!found)
          warnings.push(
            warning(
              'unknown-import',
              `No config has the id ${id}, so nmanifest ignores this import. Check its spelling.`,
              { source: config.source },
            ),
          )
        return found ? resolve(found, [...importers, config]) : {}
      })
      return [...imported, config.parameters].reduce(mergeDeep, {})
    })
  }
  return (config) => resolve(config, [])
}

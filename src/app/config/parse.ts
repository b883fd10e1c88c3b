import type * as z from 'zod/mini'
import { type FileTree, joinInside } from '../../files/tree.ts'
import { at, isMap, type Json } from '../../manifest/json.ts'
import { createSchema, parseYaml, YamlError } from '../../manifest/yaml.ts'
import { errorFinding, type Finding } from '../../plan/finding.ts'
import { ACTION_OPTIONS, type OptionSpec, PLAN_OPTIONS, toSwitch } from '../options.ts'
import { type Config, configSchema, ignoreRulesSchema } from './schema.ts'

export interface TextFile {
  name: string
  text: string
}

/** A file has either a value or errors. */
export interface Parsed<T> {
  value?: T
  errors: Finding[]
}

interface ConfigFault {
  path: readonly PropertyKey[]
  /** What follows the name of the place in a sentence. */
  problem: string
}

const MOST_FAULTS = 10
const SPECS: Record<string, OptionSpec> = { ...PLAN_OPTIONS, ...ACTION_OPTIONS }
// Values stay as typed, like flags: YAML would make `off` false, and the version 2.10 the number
// 2.1.
const AS_TYPED = createSchema((text) => (/^(~|null|)$/.test(text) ? null : text))

function faultsOf(issue: z.core.$ZodIssue): ConfigFault[] {
  if (issue.code === 'unrecognized_keys')
    return issue.keys.map((key) => ({
      path: [...issue.path, key],
      problem: `is an unknown key. ${issue.message}`,
    }))
  // Of a list of rules and the name of their file, it is the list that was meant.
  if (issue.code === 'invalid_union' && issue.path.join() === 'ignore')
    return (issue.errors[0] ?? []).flatMap((inner) =>
      faultsOf({ ...inner, path: [...issue.path, ...inner.path] }),
    )
  return [{ path: issue.path, problem: issue.message }]
}

function placeName(path: ConfigFault['path']): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`))
  const name = steps.join('').replace(/^\./, '')
  // An ignore file may be a bare list.
  return name.startsWith('[') ? `rules${name}` : name || 'its content'
}

/** Each fault as an error at its line, or at the line of the nearest thing around it. */
async function toErrors({ name, text }: TextFile, faults: ConfigFault[]): Promise<Finding[]> {
  if (faults.length === 0) return []
  const { isMap: isMapNode, isNode, isScalar, LineCounter, parseDocument } = await import('yaml')
  const lineCounter = new LineCounter()
  const document = parseDocument(text, { lineCounter })
  const lineOf = (path: ConfigFault['path']): number => {
    if (path.length === 0) return 1
    const parent = document.getIn(path.slice(0, -1), true)
    const node = isMapNode(parent)
      ? parent.items.find(({ key }) => isScalar(key) && key.value === path.at(-1))?.key
      : document.getIn(path, true)
    return isNode(node) && node.range
      ? lineCounter.linePos(node.range[0]).line
      : lineOf(path.slice(0, -1))
  }
  return faults.slice(0, MOST_FAULTS).map(({ path, problem }) =>
    errorFinding('invalid-config', `In ${name}, ${placeName(path)} ${problem}.`, {
      source: { file: name, line: lineOf(path) },
    }),
  )
}

async function parse<T>(
  file: TextFile,
  check: (document: Json) => { value: T; faults: ConfigFault[] },
): Promise<Parsed<T>> {
  try {
    const documents = parseYaml(file.text, { schema: AS_TYPED }).filter(
      (document) => document !== null,
    )
    const { value, faults } = check(documents[0] ?? null)
    if (documents.length > 1)
      faults.push({ path: [], problem: 'is several YAML documents. Join them into one' })
    return faults.length === 0 ? { value, errors: [] } : { errors: await toErrors(file, faults) }
  } catch (error) {
    if (!(error instanceof YamlError)) throw error
    const source = { file: file.name, line: error.line }
    const message = `${file.name} is not valid YAML: ${error.message}.`
    return {
      errors: [errorFinding('invalid-config', message, { source, remedy: 'Fix that line.' })],
    }
  }
}

function faultsIn(schema: z.ZodMiniType, value: unknown): ConfigFault[] {
  return schema.safeParse(value).error?.issues.flatMap(faultsOf) ?? []
}

/** A switch becomes a boolean, and a single value stands for a list of one. */
function normalised(key: string, value: Json): Json {
  const spec = Object.hasOwn(SPECS, key) ? SPECS[key] : undefined
  if (typeof value !== 'string') return value
  if (spec?.repeats || key === 'not-deployed') return [value]
  return spec && !spec.value ? toSwitch(value) : value
}

function explained(fault: ConfigFault): ConfigFault {
  const [key, ...deeper] = fault.path
  const isElsewhere = typeof key === 'string' && deeper.length === 0 && Object.hasOwn(SPECS, key)
  return isElsewhere && !Object.hasOwn(configSchema.shape, key)
    ? { ...fault, problem: 'cannot be set in this file. Give it as a flag or an input' }
    : fault
}

function absentPaths({ path = [], ignore }: Config, tree: FileTree): ConfigFault[] {
  const faults = path.flatMap((typed, index): ConfigFault[] =>
    tree.hasDirectory(joinInside(typed))
      ? []
      : [{ path: ['path', index], problem: 'is not a directory. Give it from the root' }],
  )
  const lacksIgnoreFile = typeof ignore === 'string' && !tree.files.has(joinInside(ignore))
  return lacksIgnoreFile
    ? [...faults, { path: ['ignore'], problem: 'is neither a list of rules nor a file' }]
    : faults
}

/**
 * With a tree, what the file names must be there. Once merged, a wrong path would fail every later
 * change.
 */
export function parseConfig(file: TextFile, tree?: FileTree): Promise<Parsed<Config>> {
  return parse(file, (document) => {
    // A key whose entries are all commented out sets nothing.
    const entries = Object.entries(isMap(document) ? document : {}).filter(
      ([key, value]) => value !== null || !Object.hasOwn(configSchema.shape, key),
    )
    const value = Object.fromEntries(
      entries.map(([key, typed]) => [key, normalised(key, typed ?? null)]),
    )
    const faults = faultsIn(configSchema, document === null || isMap(document) ? value : document)
    const config = value as Config
    return {
      value: config,
      faults: faults.length === 0 && tree ? absentPaths(config, tree) : faults.map(explained),
    }
  })
}

/** The file of `--ignore`: a list of rules, bare or under `ignore` or `spec.ignore`. */
export function parseIgnoreFile(file: TextFile): Promise<Parsed<Json[]>> {
  return parse(file, (document) => {
    const place =
      [['ignore'], ['spec', 'ignore']].find((path) => at(document, ...path) !== undefined) ?? []
    const rules = at(document, ...place) ?? []
    const faults = faultsIn(ignoreRulesSchema, rules).map(({ path, problem }) => ({
      path: [...place, ...path],
      problem,
    }))
    return { value: rules as Json[], faults }
  })
}

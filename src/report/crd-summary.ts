import { groupBy, sortBy } from '../lib/collections.ts'
import { at, isMap, listAt, mapAt, textAt, textsAt } from '../manifest/json.ts'
import type { FieldChange, PlanValue } from '../plan/plan.ts'
import { plural } from '../plan/verdict.ts'
import type { DiffLine } from './diff-lines.ts'
import { excerptsOf } from './long-lines.ts'

export interface CrdSummary {
  lines: DiffLine[]
  /** For a title: what may make today's objects invalid, and the rest. */
  gist: { breaking: string[]; harmless: string[] }
  /** The fields that the summary does not cover, such as labels. */
  others: FieldChange[]
}

// In the order in which the summary tells them.
const TOPICS = {
  versionRemoved: { mark: '-', noun: 'version', verb: 'removed', breaks: true },
  versionUnserved: { mark: '-', noun: 'version', verb: 'no longer served', breaks: true },
  versionAdded: { mark: '+', noun: 'version', verb: 'added', breaks: false },
  storage: { mark: '!', noun: 'storage version', verb: 'changed', breaks: false },
  fieldRemoved: { mark: '-', noun: 'field', verb: 'removed', breaks: true },
  required: { mark: '!', noun: 'field', verb: 'newly required', breaks: true },
  valueRemoved: { mark: '-', noun: 'allowed value', verb: 'removed', breaks: true },
  type: { mark: '!', noun: 'type', verb: 'changed', breaks: true },
  fieldAdded: { mark: '+', noun: 'field', verb: 'added', breaks: false },
  other: { mark: '!', noun: 'other detail', verb: 'changed', breaks: false },
  description: { mark: ' ', noun: 'description', verb: 'changed', breaks: false },
} as const
type Topic = keyof typeof TOPICS
const TOPIC_ORDER = Object.keys(TOPICS) as Topic[]

interface Fact {
  topic: Topic
  text: string
  /** The version whose schema changes. */
  schemaOf?: string
  /** The version that comes or goes. */
  version?: string
}

const VERSION_PATH = /^spec\.versions\[name=([\w-]+)\](.*)$/s
const SCHEMA_PATH = '.schema.openAPIV3Schema'
const PATH_STEP = /\.([\w-]+)|\["((?:[^"\\]|\\.)*)"\]|(\[[^\]]*\])/g

/**
 * Follows a path through a schema. A field may itself be called `description` or `required`, so
 * position decides.
 */
function locate(path: string): { field: string; keywords: string[] } {
  const steps = [...path.matchAll(PATH_STEP)].map(
    ([, key, quoted, index]) => key ?? quoted ?? index ?? '',
  )
  let field = ''
  while (steps.length > 1) {
    if (steps[0] === 'properties') field += `.${steps.splice(0, 2)[1]}`
    else if (steps[0] === 'items' || steps[0] === 'additionalProperties')
      field += steps.shift() === 'items' ? '[]' : '.*'
    else break
  }
  return { field, keywords: steps }
}

function transition({ before, after }: FieldChange): string {
  const [old, current] = [JSON.stringify(before), JSON.stringify(after)]
  if (before === undefined) return `added: ${current}`
  if (after === undefined) return `removed: ${old}`
  return (excerptsOf(old, current) ?? [[old, current]]).map((pair) => pair.join(' → ')).join(', ')
}

function onlyIn(list: PlanValue | undefined, other: PlanValue | undefined): string[] {
  const others = new Set(listAt(other).map(String))
  return listAt(list)
    .map(String)
    .filter((item) => !others.has(item))
}

function schemaFacts(path: string, change: FieldChange): Fact[] {
  const { before, after } = change
  const { field, keywords } = locate(path)
  const keyword = keywords.join('.').replaceAll('.[', '[')
  const name = field.slice(1) || 'the object'
  const inside = (key: string): string => `${field}.${key}`.slice(1)
  const facts = (topic: Topic, texts: string[]): Fact[] => texts.map((text) => ({ topic, text }))
  const comesOrGoes = before === undefined || after === undefined
  const presence = before === undefined ? 'fieldAdded' : 'fieldRemoved'

  if (keyword === '' && comesOrGoes) return facts(presence, [name])
  if (keyword === 'properties' && comesOrGoes)
    return facts(presence, Object.keys(mapAt(before ?? after)).map(inside))
  if (keyword === 'description') return facts('description', [name])
  if (keyword === 'type') return facts('type', [`${name}: type ${transition(change)}`])
  const isReordered =
    Array.isArray(after) && onlyIn(before, after).length + onlyIn(after, before).length === 0
  if (isReordered && /^(required|enum)$/.test(keyword))
    return facts('other', [`${name}: ${keyword} is reordered`])
  if (keyword === 'required') {
    const nowRequired = onlyIn(after, before).map((key) => `${inside(key)} is now required`)
    const nowOptional = onlyIn(before, after).map((key) => `${inside(key)} is no longer required`)
    return [...facts('required', nowRequired), ...facts('other', nowOptional)]
  }
  if (keyword === 'enum' && !comesOrGoes) {
    const refused = onlyIn(before, after).map((value) => `${name} no longer allows ${value}`)
    const allowed = onlyIn(after, before).map((value) => `${name} now allows ${value}`)
    return [...facts('valueRemoved', refused), ...facts('other', allowed)]
  }
  if (keywords[0] === 'x-kubernetes-validations' && keywords.length <= 2 && comesOrGoes) {
    const rules = [before ?? after]
      .flat()
      .map((rule) => textAt(rule, 'message') ?? textAt(rule, 'rule'))
    return facts(
      'other',
      rules.map((rule) => `${name} ${before ? 'drops the' : 'has a new'} rule: ${rule}`),
    )
  }
  return facts('other', [`${name}: ${keyword} ${transition(change)}`])
}

function versionFacts(version: string, path: string, change: FieldChange): Fact[] {
  const { before, after } = change
  if (path.startsWith(SCHEMA_PATH))
    return schemaFacts(path.slice(SCHEMA_PATH.length), change).map((fact) => ({
      ...fact,
      schemaOf: version,
    }))
  if (path === '' && after === undefined)
    return [{ topic: 'versionRemoved', version, text: `${version} is removed` }]
  if (path === '' && before === undefined) {
    const note = at(after, 'served') === false ? ', but not served' : ''
    return [{ topic: 'versionAdded', version, text: `${version} is added${note}` }]
  }
  if (path === '.served' && after !== true)
    return [{ topic: 'versionUnserved', version, text: `${version} is no longer served` }]
  if (path === '.storage') return []
  return [{ topic: 'other', text: `${version}: ${path.slice(1)} ${transition(change)}` }]
}

interface VersionField {
  version: string
  path: string
  change: FieldChange
}

function storageFacts(fields: VersionField[]): Fact[] {
  const storedAs = (side: 'before' | 'after'): string | undefined =>
    fields.find(({ path, change }) => {
      const value = change[side]
      return path === '.storage' ? value === true : path === '' && at(value, 'storage') === true
    })?.version
  const [old, current] = [storedAs('before'), storedAs('after')]
  if (old === current) return []
  return [{ topic: 'storage', text: `storage version ${old ?? 'none'} → ${current ?? 'none'}` }]
}

/** What is the same in the schemas of several versions is told once. */
function linesOf(alike: Fact[][]): DiffLine[] {
  const headingOf = (same: Fact[]): string =>
    same[0]?.schemaOf ? `schema of ${same.map(({ schemaOf }) => schemaOf).join(', ')}` : 'versions'
  const told = alike.filter(([fact]) => fact?.topic !== 'description')
  const sections = sortBy(groupBy(told, headingOf), ([heading]) =>
    heading === 'versions' ? '' : heading,
  )
  const lines = sections.flatMap(([heading, group]): DiffLine[] => [
    { mark: '@', text: heading },
    ...group.flatMap(([fact]) =>
      fact ? [{ mark: TOPICS[fact.topic].mark, text: fact.text }] : [],
    ),
  ])
  const descriptions = alike.length - told.length
  return descriptions > 0
    ? [...lines, { mark: ' ', text: `${plural(descriptions, 'description')} changed` }]
    : lines
}

export function summariseCrdChange(fields: readonly FieldChange[]): CrdSummary {
  const others: FieldChange[] = []
  const ofVersions: VersionField[] = []
  for (const change of fields) {
    const [, version, path = ''] = VERSION_PATH.exec(change.path) ?? []
    if (version === undefined || change.masked) others.push(change)
    else ofVersions.push({ version, path, change })
  }
  const facts = [
    ...ofVersions.flatMap(({ version, path, change }) => versionFacts(version, path, change)),
    ...storageFacts(ofVersions),
  ]
  const byTopic = groupBy(facts, ({ topic }) => topic)
  const topics = TOPIC_ORDER.filter((topic) => byTopic.has(topic)).map((topic) => ({
    ...TOPICS[topic],
    isMinor: topic === 'other' || topic === 'description',
    alike: [...groupBy(byTopic.get(topic) ?? [], ({ text }) => text).values()],
  }))
  // The controller writes the status, so no manifest breaks over it.
  const isAboutManifests = ([fact]: Fact[]): boolean => !fact?.text.startsWith('status.')
  const breaking = topics.filter(({ breaks, alike }) => breaks && alike.some(isAboutManifests))
  const harmless = topics.filter((topic) => !breaking.includes(topic))
  const main = harmless.filter(({ isMinor }) => !isMinor)
  const counted = (list: typeof topics): string[] =>
    list.map(({ alike, noun, verb }) => {
      const version = alike.length === 1 ? alike[0]?.[0]?.version : undefined
      return `${version ?? plural(alike.length, noun)} ${verb}`
    })
  return {
    lines: linesOf(topics.flatMap(({ alike }) => alike)),
    gist: {
      breaking: counted(breaking),
      harmless: counted(breaking.length + main.length > 0 ? main : harmless),
    },
    others,
  }
}

/** A new definition with only the main fields' names in place of its very long schemas. */
export function withoutSchemas(manifest: PlanValue): PlanValue {
  const versions = listAt(manifest, 'spec', 'versions')
  if (!isMap(manifest) || versions.length === 0) return manifest
  const summaries = versions.map((version) => {
    const roles = ['served', 'storage', 'deprecated'].filter((role) => at(version, role) === true)
    const top = mapAt(version, 'schema', 'openAPIV3Schema', 'properties')
    const required = textsAt(top, 'spec', 'required')
    const fields = Object.keys(mapAt(top, 'spec', 'properties')).map((key) =>
      required.includes(key) ? `${key} (required)` : key,
    )
    const title = `${textAt(version, 'name')} (${roles.join(', ') || 'not served'})`
    return fields.length > 0 ? `${title} with spec fields ${fields.join(', ')}` : title
  })
  return { ...manifest, spec: { ...mapAt(manifest, 'spec'), versions: summaries } } as PlanValue
}

import type { SubjectFinding } from '../compare/entry.ts'
import { findRenames } from '../compare/renames.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { toFieldPath, valueAtPath } from '../manifest/field-path.ts'
import { isMap, type Json, mapScalars, type Pointer } from '../manifest/json.ts'
import { isCrd, type KubeObject } from '../manifest/object.ts'
import { tryParseYaml } from '../manifest/yaml.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { editsIn, entryOf } from './edits.ts'
import { placedAt } from './place.ts'
import { faultIn, type TextFormat } from './text-formats.ts'

/** Variables and the actions of common template languages, which may complete a text later. */
const PLACEHOLDER =
  /\$\{[^}\n]{0,200}|\$\([^)\n]{0,200}|\$[A-Z_]{2,}|\{[{%][^}\n]{0,200}|<%|%[A-Z(]\w*|\[\[/g
const JSON_COMMENT = /^\s*(\/\/|\/\*|#)|\s\/\/ /m

/** Much prose parses as YAML by chance, but hardly as a map that holds another map or a list. */
function isStructuredYaml(text: string): boolean {
  const [document] = text.includes('\n') ? tryParseYaml(text) : []
  return (
    isMap(document) && Object.values(document).some((value) => value && typeof value === 'object')
  )
}

/** The format that a text's name says, or that the text had at the base. */
function formatOf(
  object: KubeObject,
  pointer: Pointer,
  before: string | undefined,
): TextFormat | undefined {
  if (
    object.kind === 'ExternalSecret' &&
    pointer.slice(0, 4).join('.') === 'spec.target.template.data'
  )
    return 'Go template'
  const [, extension] = /\.(\w+)$/.exec(String(pointer.at(-1))) ?? []
  if (extension === 'json') return 'JSON'
  if (extension === 'yaml' || extension === 'yml') return 'YAML'
  if (before === undefined) return undefined
  if (/^\s*[{[]/.test(before) && !faultIn(before, 'JSON')) return 'JSON'
  return extension === undefined && isStructuredYaml(before) ? 'YAML' : undefined
}

/** A placeholder that the text had when it still parsed completes nothing. */
function mayBeCompleted(text: string, before: string | undefined, format: TextFormat): boolean {
  if (format === 'Go template') return text.includes('${')
  if (format === 'JSON' && before === undefined && JSON_COMMENT.test(text)) return true
  const known = new Set(before?.match(PLACEHOLDER))
  return (text.match(PLACEHOLDER) ?? []).some((placeholder) => !known.has(placeholder))
}

function findingsOf(
  state: ClusterState,
  head: Declared,
  base: Declared | undefined,
): SubjectFinding[] {
  const { vault } = state.workspace
  const textOf = (value: Json | undefined): string | undefined =>
    vault.secretText(value) ?? (typeof value === 'string' ? value : undefined)
  const findings: SubjectFinding[] = []
  mapScalars(head.object, (value, pointer) => {
    const text = textOf(value)
    if (!text || !/[\n{[]/.test(text)) return value
    const before = base && textOf(valueAtPath(base.object, toFieldPath(head.object, pointer)))
    const format = text === before ? undefined : formatOf(head.object, pointer, before)
    const fault = format && faultIn(text, format)
    if (!format || !fault || (before !== undefined && faultIn(before, format))) return value
    const hasUnknowns = format !== 'Go template' && vault.hasTokens(text)
    if (hasUnknowns || mayBeCompleted(text, before, format)) return value

    const line = fault.offset === undefined ? 0 : text.slice(0, fault.offset).split('\n').length
    const details = [line > 0 && `at its line ${line}`, fault.reason].filter(Boolean).join(': ')
    const place = details && ` (${details})`
    const fails = before === undefined ? 'does not parse' : 'no longer parses'
    const message =
      `The text of ${pointer.at(-1)} ${fails} as ${format}${place}. Flux applies it all the ` +
      'same.'
    const finding = warning('broken-embedded-text', message, { remedy: 'Fix its syntax.' })
    const row = text.split('\n')[line - 1]?.trim()
    findings.push(
      placedAt(state, head, finding, [...pointer], row && /\w/.test(row) ? row : undefined),
    )
    return value
  })
  return findings
}

export const brokenEmbeddedText: Check = {
  run(state, outcome) {
    const predecessors = new Map(
      findRenames(outcome.entries).map(({ deleted, created }) => [created, deleted.base]),
    )
    return editsIn(state)
      .filter(({ head }) => !isCrd(head.object))
      .flatMap(({ base, head }) => {
        const entry = entryOf(outcome, head)
        return findingsOf(state, head, base ?? (entry && predecessors.get(entry)))
      })
  },
}

import {
  at,
  isEqual,
  isMap,
  type Json,
  type JsonMap,
  mapAt,
  mapScalars,
  mergeDeep,
  textAt,
  toJsonText,
} from '../../manifest/json.ts'
import { idOf, type KubeObject } from '../../manifest/object.ts'
import { parseYaml, YamlError } from '../../manifest/yaml.ts'
import { type Finding, failed, warning } from '../../plan/finding.ts'
import { allKeysOf } from '../../secrets/keys.ts'
import type { Vault } from '../../secrets/vault.ts'
import { type Release, type ValuesSource, valuesKeyOf } from './inputs.ts'
import { type Assignment, isBlocked, parseAssignments, parsePath, setInPlace } from './set-value.ts'

export interface Values {
  /** Holds a token wherever a value is secret or unknown. */
  values: JsonMap
  /**
   * The paths that a `targetPath` sets. Helm holds a number there as an integer, and any other as a
   * float.
   */
  targetPaths: string[]
  /**
   * The whole sources of values that could not be read. `token` differs where their ciphertext
   * does.
   */
  unread: { where: string; token: string | undefined }[]
  /** The keys that a Secret supplies, at any depth. */
  secretKeys: Set<string>
  /** What the release and its ConfigMaps spell in plain text. */
  publicText: string
  /** A warning for each value that is set twice, by the path and both values. */
  collisions: Map<string, Finding>
}

export const preservesValues = (release: KubeObject): boolean =>
  at(release, 'spec', 'upgrade', 'preserveValues') === true

export const isIncomplete = ({ unread }: Values): boolean => unread.length > 0

/** Switches and empty values keep their meaning, since they decide what a chart renders. */
function concealLeaves(value: Json, vault: Vault): Json {
  return mapScalars(value, (scalar) => {
    if (scalar === null || scalar === '' || typeof scalar === 'boolean' || vault.entry(scalar))
      return scalar
    return vault.conceal({
      secret: true,
      value: String(scalar),
      type: typeof scalar === 'string' ? undefined : 'number',
    })
  })
}

/**
 * The text of one entry of `valuesFrom`: undefined if it is unknown, null if it is absent and
 * optional.
 */
function textOfSource(source: ValuesSource, vault: Vault): string | null | undefined {
  const { entry, reference, object } = source
  if (object === undefined) return undefined
  const value = object === 'removed' ? undefined : at(object, 'data', valuesKeyOf(source))
  if (value !== undefined)
    return reference.kind === 'Secret'
      ? (vault.secretText(value) ?? String(value))
      : String(value ?? '')
  if (at(entry, 'optional') === true) return null
  const problem = object === 'removed' ? 'this change removes' : `has no key ${valuesKeyOf(source)}`
  throw failed('missing-reference', `valuesFrom needs ${idOf(reference)}, which ${problem}.`, {
    remedy: 'Add it, or mark the entry optional.',
  })
}

function parseValues(text: string, where: string): JsonMap {
  try {
    const document = parseYaml(text, { lastKeyWins: true })[0] ?? {}
    if (isMap(document)) return document
    throw new YamlError('it is not a map')
  } catch (error) {
    throw error instanceof YamlError
      ? failed('helm-failed', `${where} is not valid as values: ${error.message}.`, {
          remedy: 'Fix the text.',
        })
      : error
  }
}

const whereIs = (source: ValuesSource): string =>
  `${valuesKeyOf(source)} of ${idOf(source.reference)}`

function assignmentsOf(
  source: ValuesSource,
  path: string,
  text: string | undefined,
  vault: Vault,
): Assignment[] {
  const secret = source.reference.kind === 'Secret'
  if (text === undefined)
    return [{ path, value: vault.conceal({ secret, template: `<${whereIs(source)}>` }) }]
  const isLiteral = at(source.entry, 'literal') === true
  const assignments = isLiteral
    ? [{ path, value: text }]
    : parseAssignments(path, text, whereIs(source))
  // The further keys in a Secret's text are pieces of that secret, so they are left out.
  return secret ? [{ path, value: concealLeaves(assignments[0]?.value ?? '', vault) }] : assignments
}

function assign(values: JsonMap, { path, value }: Assignment): void {
  const pointer = parsePath(path)
  if (isBlocked(values, pointer))
    throw failed(
      'helm-failed',
      `The targetPath ${path} leads through a value that is no map or list.`,
      {
        remedy: 'Remove that value, or fix the path.',
      },
    )
  setInPlace(values, pointer, value)
}

function collisionsOf(
  targets: Assignment[],
  inline: JsonMap,
  merged: JsonMap,
  values: JsonMap,
): Map<string, Finding> {
  const collisions = new Map<string, Finding>()
  for (const { path, value } of targets) {
    const [given, assigned, used] = [inline, merged, values].map((each) =>
      at(each, ...parsePath(path)),
    )
    const isLost = isEqual(assigned, value) && !isEqual(used, value)
    if (!isLost && given === undefined) continue
    const winner = isEqual(used, value) ? 'the targetPath' : 'the inline value'
    const message = `${path} is set both inline and by targetPath, and here Flux uses ${winner}.`
    collisions.set(
      toJsonText([path, value, given ?? null]),
      warning('values-collision', message, { remedy: 'Remove one.' }),
    )
  }
  return collisions
}

/**
 * Merges `valuesFrom` in order and then the inline values, with a token for everything that comes
 * from a Secret. As in fluxcd/pkg chartutil/values.go, the inline values are also merged in before
 * each `targetPath`. A merge shares what only one side has, so that entry may write into the inline
 * values, and only then does it win over them.
 */
export function composeValues(
  { object, valuesFrom }: Pick<Release, 'object' | 'valuesFrom'>,
  vault: Vault,
): Values {
  const given = mapAt(object, 'spec', 'values')
  const inline = mapScalars(given, (scalar) => scalar) as JsonMap
  const targets: Assignment[] = []
  const unread: Values['unread'] = []
  const secretKeys = new Set<string>()
  const publicParts: Json[] = [object.spec ?? null]
  let merged: JsonMap = {}
  for (const source of valuesFrom) {
    const text = textOfSource(source, vault)
    const targetPath = textAt(source.entry, 'targetPath')
    if (text === null) continue
    if (targetPath) {
      const assignments = assignmentsOf(source, targetPath, text, vault)
      merged = mergeDeep(merged, inline)
      for (const assignment of assignments) assign(merged, assignment)
      targets.push(...assignments)
    } else if (text === undefined || vault.entry(text)) {
      unread.push({ where: whereIs(source), token: text })
    } else {
      const parsed = parseValues(text, whereIs(source))
      const isSecret = source.reference.kind === 'Secret'
      if (isSecret) for (const key of allKeysOf(parsed)) secretKeys.add(key)
      else publicParts.push(parsed)
      merged = mergeDeep(merged, isSecret ? (concealLeaves(parsed, vault) as JsonMap) : parsed)
    }
  }
  const values = mergeDeep(merged, inline)
  const targetPaths = targets
    .filter(({ path, value }) => at(values, ...parsePath(path)) === value)
    .map(({ path }) => path)
  const collisions = collisionsOf(targets, given, merged, values)
  return {
    values,
    targetPaths,
    unread,
    secretKeys,
    publicText: toJsonText(publicParts),
    collisions,
  }
}

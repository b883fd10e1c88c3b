// Fields that only repeat a version bump, such as a version label or the variable that sets a tag.
import { groupBy, uniqueBy } from '../lib/collections.ts'
import { escapeRegExp } from '../lib/glob.ts'
import { cached } from '../lib/memo.ts'
import { type Bump, changesSecret } from './bumps.ts'
import type { Change, FieldChange } from './plan.ts'
import { splitDigest } from './version-step.ts'

interface Move {
  from: string
  to: string
  /** Matches `from` as a whole word, with or without a leading `v`. */
  word: RegExp
}

const LABEL = /labels[.[]/i
const ANNOTATION = /annotations[.[]/i
const NAMES_AN_IMAGE = /(^|[^a-z])(tag|image)([^a-z]|$)/i
/** The inputs of an applier. Whatever these fields do shows as changes to other objects. */
const APPLIER_INPUT =
  /^spec\.(postBuild\.substitute|patches|postRenderers|inputs|values|resources|resourcesTemplate)\b/

export const isMetadata = ({ path }: FieldChange): boolean =>
  LABEL.test(path) || ANNOTATION.test(path)

function movesOf(bumps: readonly Bump[]): Move[] {
  const bareTag = (version: string): string => splitDigest(version).tag.replace(/^v/, '')
  const spellings = bumps.flatMap(({ from, to }) => [
    { from, to },
    { from: bareTag(from), to: bareTag(to) },
  ])
  return uniqueBy(spellings, ({ from, to }) => `${from} ${to}`)
    .filter(({ from }) => from !== '')
    .map(({ from, to }) => {
      const word = `(?<=(?:^|[^A-Za-z\\d.])v?)${escapeRegExp(from)}(?![A-Za-z\\d]|\\.\\d)`
      return { from, to, word: new RegExp(word, 'g') }
    })
}

/** Whether each line of the field that differs does so only by one of the moves. */
function differsOnlyBy(field: FieldChange, moves: readonly Move[]): boolean {
  const { before, after } = field
  if (changesSecret(field) || typeof before !== 'string' || typeof after !== 'string') return false
  const [oldLines, lines] = [before.split('\n'), after.split('\n')]
  const isRepeat = (old: string, index: number): boolean =>
    old === lines[index] ||
    moves.some(({ word, to }) => old.replace(word, () => to) === lines[index])
  return oldLines.length === lines.length && oldLines.every(isRepeat)
}

/** An annotation can be a setting, and a short version such as TLS 1.2 can move alike by chance. */
function mayDescribe({ path }: FieldChange, { from }: Move): boolean {
  if (LABEL.test(path)) return true
  return ANNOTATION.test(path) && (NAMES_AN_IMAGE.test(path) || from.split('.').length > 2)
}

/** The ids of the appliers that take the field as an input. */
function appliersFedBy({ id, feeds = [] }: Change, { path }: FieldChange): string[] {
  return APPLIER_INPUT.test(path) ? [id] : feeds
}

/**
 * Makes a test for fields that only repeat one of the bumps: a label or an annotation in the same
 * cluster, or a variable, patch or value of an applier above the bumped object.
 */
export function repeatsOneOf(
  bumps: readonly Bump[],
): (change: Change, field: FieldChange) => boolean {
  const scopes = bumps.flatMap((bump) => {
    const { cluster, appliedBy = [] } = bump.change
    return ['', ...appliedBy].map((applier) => ({ scope: `${cluster} ${applier}`, bump }))
  })
  const byScope = groupBy(scopes, ({ scope }) => scope)
  const known = new Map<string, Move[]>()
  const movesUnder = (cluster: string, applier = ''): Move[] => {
    const scope = `${cluster} ${applier}`
    return cached(known, scope, () => movesOf((byScope.get(scope) ?? []).map(({ bump }) => bump)))
  }
  return (change, field) =>
    differsOnlyBy(field, [
      ...movesUnder(change.cluster).filter((move) => mayDescribe(field, move)),
      ...appliersFedBy(change, field).flatMap((applier) => movesUnder(change.cluster, applier)),
    ])
}

import { uniqueBy } from '../lib/collections.ts'
import type { Change, FieldChange, PlanValue } from './plan.ts'
import { type Step, splitDigest, stepBetween } from './version-step.ts'

/** One field in which the version of an image, a chart or a source moves. */
export interface Bump {
  change: Change
  field: FieldChange
  of: 'image' | 'chart' | 'source'
  /** The image's name, if the field holds it. */
  image?: string
  from: string
  to: string
  step: Step
}

const IMAGE = /(^|\.)(image|imageName|image\.reference)$/
const IMAGE_VERSION = /(image|\.images(\.[\w-]+|\[[^\]]+\]))\.?(tag|newTag|digest)$/i
const CHART_VERSION = /^spec\.chart\.spec\.(version|chart)$/
const SOURCE_VERSION = /^spec\.ref\.(tag|semver|digest|commit|name)$/
// Whatever these fields do shows as changes to other objects.
const SHAPES_OTHERS = /^spec\.(postBuild\.substitute|patches|postRenderers|inputs)\b/

function versionFieldOf({ id }: Change, path: string): Bump['of'] | undefined {
  if (id.startsWith('HelmRelease/') && CHART_VERSION.test(path)) return 'chart'
  if (id.startsWith('HelmChart/') && path === 'spec.version') return 'chart'
  if (/^(Git|OCI)Repository\//.test(id) && SOURCE_VERSION.test(path)) return 'source'
  return IMAGE_VERSION.test(path) ? 'image' : undefined
}

function splitImage(image: string): { name: string; version: string } {
  const lastSegment = image.lastIndexOf('/') + 1
  const end = image.slice(lastSegment).search(/[:@]/)
  if (end < 0) return { name: image, version: 'latest' }
  return { name: image.slice(0, lastSegment + end), version: image.slice(lastSegment + end + 1) }
}

function asText(value: PlanValue | undefined): string | undefined {
  return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined
}

/** Whether what differs is hidden. A field may also hold a secret that stays as it is. */
export const changesSecret = (field: FieldChange): boolean =>
  field.masked === true && !field.sameSecret

function bumpIn(change: Change, field: FieldChange): Bump | undefined {
  const [from, to] = [asText(field.before), asText(field.after)]
  if (changesSecret(field) || from === undefined || to === undefined) return undefined
  const of = versionFieldOf(change, field.path)
  if (of) return { change, field, of, from, to, step: stepBetween(from, to) }
  if (!IMAGE.test(field.path)) return undefined
  const [old, current] = [splitImage(from), splitImage(to)]
  if (old.name !== current.name) return { change, field, of: 'image', from, to, step: 'other' }
  const step = stepBetween(old.version, current.version)
  return {
    change,
    field,
    of: 'image',
    image: current.name,
    from: old.version,
    to: current.version,
    step,
  }
}

export const ownFields = (change: Change): FieldChange[] =>
  change.fields.filter(({ cause }) => cause === 'change')

export function bumpsIn(changes: readonly Change[]): Bump[] {
  return changes.flatMap((change) =>
    ownFields(change).flatMap((field) => bumpIn(change, field) ?? []),
  )
}

/**
 * A short version, such as a protocol's 1.2 beside an image's, may make the same step by chance.
 */
function mayHold(version: string, path: string, line: string): boolean {
  const text = `${path} ${line}`
  if (SHAPES_OTHERS.test(path) || /tag|image/i.test(text)) return true
  return (
    /version/i.test(text) && (path.includes('metadata.labels') || version.split('.').length > 2)
  )
}

/**
 * Makes a test for fields that only repeat one of these bumps, such as a version label beside an
 * image, or the variable, input or patch that sets its tag.
 */
export function repeatsOneOf(bumps: readonly Bump[]): (field: FieldChange) => boolean {
  const bareTag = (version: string): string => splitDigest(version).tag.replace(/^v/, '')
  const spellings = bumps.flatMap(({ from, to }) => [
    { from, to },
    { from: bareTag(from), to: bareTag(to) },
  ])
  const moves = uniqueBy(spellings, ({ from, to }) => `${from} ${to}`).filter(
    ({ from }) => from !== '',
  )
  return (field) => {
    const { path, before, after } = field
    if (changesSecret(field) || typeof before !== 'string' || typeof after !== 'string')
      return false
    const [oldLines, lines] = [before.split('\n'), after.split('\n')]
    const isRepeat = (old: string, line: string | undefined): boolean =>
      moves.some(
        ({ from, to }) => mayHold(from, path, old) && old.replaceAll(from, () => to) === line,
      )
    return (
      oldLines.length === lines.length &&
      oldLines.every((old, index) => old === lines[index] || isRepeat(old, lines[index]))
    )
  }
}

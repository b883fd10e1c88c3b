import { entriesOf, isMap, type Json } from '../manifest/json.ts'
import { canonicalName, splitImage } from './image-name.ts'
import type { Change, FieldChange, PlanValue } from './plan.ts'
import { type Step, stepBetween } from './version-step.ts'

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

function versionFieldOf({ id }: Change, path: string): Bump['of'] | undefined {
  if (id.startsWith('HelmRelease/') && CHART_VERSION.test(path)) return 'chart'
  if (id.startsWith('HelmChart/') && path === 'spec.version') return 'chart'
  if (/^(Git|OCI)Repository\//.test(id) && SOURCE_VERSION.test(path)) return 'source'
  return IMAGE_VERSION.test(path) ? 'image' : undefined
}

function asText(value: PlanValue | undefined): string | undefined {
  return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined
}

/** Whether what differs is hidden. A field may also hold a secret that stays as it is. */
export const changesSecret = (field: FieldChange): boolean =>
  field.masked === true && !field.sameSecret

const nameIn = (image: string): string => canonicalName(splitImage(image).name)

/** Whether a field names the same image in another way, such as with `docker.io/` in front. */
export function isRespelling(field: FieldChange): boolean {
  const [from, to] = [asText(field.before), asText(field.after)]
  if (changesSecret(field) || from === undefined || to === undefined) return false
  const namesImage = IMAGE.test(field.path) || /image\.repository$/i.test(field.path)
  const isSameVersion = splitImage(from).version === splitImage(to).version
  return namesImage && isSameVersion && nameIn(from) === nameIn(to)
}

function bumpBetweenImages(change: Change, field: FieldChange, from: string, to: string): Bump {
  if (nameIn(from) !== nameIn(to)) return { change, field, of: 'image', from, to, step: 'other' }
  const [old, current] = [splitImage(from), splitImage(to)]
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

function bumpIn(change: Change, field: FieldChange): Bump | undefined {
  const [from, to] = [asText(field.before), asText(field.after)]
  if (changesSecret(field) || from === undefined || to === undefined) return undefined
  const of = versionFieldOf(change, field.path)
  if (of) return { change, field, of, from, to, step: stepBetween(from, to) }
  const isOtherImage = IMAGE.test(field.path) && !isRespelling(field)
  return isOtherImage ? bumpBetweenImages(change, field, from, to) : undefined
}

/** The values that stand under a key, at any depth. */
export function valuesUnder(value: Json | undefined, key: string): Json[] {
  if (Array.isArray(value)) return value.flatMap((item) => valuesUnder(item, key))
  if (!isMap(value)) return []
  return entriesOf(value).flatMap(([own, item]) => (own === key ? [item] : valuesUnder(item, key)))
}

/**
 * A renamed container shows as one removed and one added. The removed image is paired with the
 * added one of the same name, or else with any added image that is left over.
 */
function bumpsInReplacedContainers(change: Change, fields: readonly FieldChange[]): Bump[] {
  const imagesOn = (side: 'before' | 'after') =>
    fields
      .filter(({ before, after }) => before === undefined || after === undefined)
      .flatMap((field) =>
        valuesUnder(field[side], 'image').flatMap((image) =>
          typeof image === 'string' ? { field, image } : [],
        ),
      )
  const [removed, added] = [imagesOn('before'), imagesOn('after')]
  const removedNames = new Set(removed.map(({ image }) => nameIn(image)))
  const stranger = added.find(({ image }) => !removedNames.has(nameIn(image)))
  return removed.flatMap(({ field, image }) => {
    const namesakes = added.filter((each) => nameIn(each.image) === nameIn(image))
    const { version } = splitImage(image)
    if (namesakes.some((each) => splitImage(each.image).version === version)) return []
    const successor = namesakes[0] ?? stranger
    return successor ? bumpBetweenImages(change, field, image, successor.image) : []
  })
}

export const ownFields = (change: Change): FieldChange[] =>
  change.fields.filter(({ cause }) => cause === 'change')

export function bumpsIn(changes: readonly Change[]): Bump[] {
  return changes.flatMap((change) => {
    const fields = ownFields(change)
    const inPlace = fields.flatMap((field) => bumpIn(change, field) ?? [])
    return [...inPlace, ...bumpsInReplacedContainers(change, fields)]
  })
}

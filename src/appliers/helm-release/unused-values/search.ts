import type { FileTree } from '../../../files/tree.ts'
import { groupBy } from '../../../lib/collections.ts'
import { once } from '../../../lib/memo.ts'
import { nearestName } from '../../../lib/nearest-name.ts'
import {
  at,
  entriesOf,
  isEqual,
  isMap,
  type Json,
  type JsonMap,
  mapAt,
  mapScalars,
  type Scalar,
  scalarsOf,
  toJsonText,
  withValue,
} from '../../../manifest/json.ts'
import type { KubeObject } from '../../../manifest/object.ts'
import { type ChartKeys, keysOf, type ValuePath } from './chart-keys.ts'

/** A release as it was rendered, and a way to render it with other values. */
export interface ProbedRelease {
  values: JsonMap
  chart: FileTree
  objects: readonly KubeObject[]
  render(values: JsonMap): Promise<KubeObject[] | undefined>
}

export interface UnusedValue {
  path: ValuePath
  /** The value is unchanged, and the base's chart did read it. */
  wasRead: boolean
  /** A key of the chart's defaults that was probably meant. */
  meant: ValuePath | undefined
}

/** Each try runs Helm once or twice, so a release gets only so many. */
const TRIES = 8
/**
 * Up to this many edited values are all tried. Of more, only those that the chart does not seem to
 * know.
 */
const FEW_EDITS = 4
/** By convention such a key only holds YAML anchors. */
const ANCHOR_HOLDER = /^(x-|[_.])/

const isWithin = (path: ValuePath, holder: ValuePath): boolean =>
  holder.every((key, index) => path[index] === key)

/** The paths of the values that say something. Null and empty ones are there to clear a default. */
function leavesOf(value: Json | undefined, path: ValuePath = []): ValuePath[] {
  if (isMap(value)) return entriesOf(value).flatMap(([key, item]) => leavesOf(item, [...path, key]))
  return scalarsOf(value).some((scalar) => scalar !== null && scalar !== '') ? [path] : []
}

function another(scalar: Scalar): Json {
  if (typeof scalar === 'boolean') return !scalar
  return typeof scalar === 'number' ? scalar + 1 : `${scalar ?? ''}x`
}

class Probe {
  readonly release: ProbedRelease
  readonly keys = once(() => keysOf(this.release.chart))
  readonly #text = once(() => toJsonText([...this.release.objects]))
  readonly #output = once(() => this.release.render(this.release.values))

  constructor(release: ProbedRelease) {
    this.release = release
  }

  /**
   * How often the texts of a value stand in the rendered objects. Numbers and switches are too
   * common to count.
   */
  sightings(value: Json | undefined): number {
    const texts = scalarsOf(value).filter(
      (scalar) => typeof scalar === 'string' && scalar.length > 1,
    )
    return texts.reduce<number>(
      (sum, text) => sum + this.#text().split(toJsonText(text).slice(1, -1)).length - 1,
      0,
    )
  }

  async alters(path: ValuePath, value: Json | undefined): Promise<boolean> {
    const { values, render } = this.release
    const [output, other] = await Promise.all([
      this.#output(),
      render(withValue(values, path, value)),
    ])
    return !output || !isEqual(output, other)
  }

  /**
   * The first render shows a value that only repeats a default, the second one that is compared
   * with a fixed word.
   */
  async reads(path: ValuePath, former: Json | undefined): Promise<boolean> {
    const altered = mapScalars(at(this.release.values, ...path) ?? null, another)
    return (await this.alters(path, altered)) || this.alters(path, former)
  }
}

/** The fewest paths that cover the suspects and no other value, each below `holder`. */
function groupsOf(suspects: ValuePath[], values: JsonMap, holder: ValuePath = []): ValuePath[] {
  const inside = suspects.filter((path) => path.length > holder.length && isWithin(path, holder))
  return [...groupBy(inside, (path) => path[holder.length] as string)].flatMap(([key, paths]) => {
    const path = [...holder, key]
    return paths.length === leavesOf(at(values, ...path)).length
      ? [path]
      : groupsOf(paths, values, path)
  })
}

/** A known map that holds one key only is not what is wrong: the key is. */
function narrowed(path: ValuePath, values: JsonMap, keys: ChartKeys): ValuePath {
  const [only, second] = Object.keys(mapAt(values, ...path))
  const isHolder = only !== undefined && second === undefined && keys.firstUnlisted(path) < 0
  return isHolder ? narrowed([...path, only], values, keys) : path
}

function meantBy(path: ValuePath, keys: ChartKeys): ValuePath | undefined {
  const known = keys.paths()
  const key = path.at(-1) ?? ''
  const siblings = known.filter(
    (other) => other.length === path.length && isWithin(other, path.slice(0, -1)),
  )
  if (siblings.some((other) => other.at(-1) === key)) return undefined
  const nearest = nearestName(
    key,
    siblings.flatMap((other) => other.slice(-1)),
  )
  const namesakes = known.filter((other) => other.at(-1) === key)
  const below = namesakes.filter((other) => isWithin(other, path.slice(0, -1)))
  const elsewhere = below.length > 0 ? below : namesakes
  return (
    siblings.find((other) => other.at(-1) === nearest) ??
    (elsewhere.length === 1 ? elsewhere[0] : undefined)
  )
}

function editedSuspects(leaves: ValuePath[], head: Probe, base: Probe | undefined): ValuePath[] {
  const unseen = leaves.filter((path) => {
    const value = at(head.release.values, ...path)
    return (
      head.sightings(value) <= (base?.sightings(value) ?? 0) && !head.keys().isDefault(path, value)
    )
  })
  if (unseen.length <= FEW_EDITS) return unseen
  return unseen.filter(
    (path) => head.keys().isForeign(path) || !head.keys().isNamed(path.at(-1) ?? ''),
  )
}

function droppedSuspects(leaves: ValuePath[], head: Probe, base: Probe): ValuePath[] {
  return leaves.filter((path) => {
    const value = at(head.release.values, ...path)
    const key = path.at(-1) ?? ''
    return (
      (base.sightings(value) > 0 && head.sightings(value) === 0) ||
      (head.keys().isForeign(path) && !base.keys().isForeign(path)) ||
      (base.keys().isNamed(key) && !head.keys().isNamed(key))
    )
  })
}

/** Tries each group whole, and then in parts if the chart reads some of it. */
async function unread(
  suspects: ValuePath[],
  head: Probe,
  formerValues: JsonMap,
  tries: { left: number },
): Promise<ValuePath[]> {
  const { values } = head.release
  const certain = suspects.filter((path) => !head.keys().dependsOnCluster(path))
  const queue = groupsOf(certain, values)
  const found: ValuePath[] = []
  for (let path = queue.shift(); path && tries.left-- > 0; path = queue.shift()) {
    if (await head.reads(path, at(formerValues, ...path)))
      queue.push(...groupsOf(certain, values, path))
    else found.push(path)
  }
  return found
}

/**
 * The values that the change adds or edits and that the chart does not read, and those that only
 * the base's chart read. A value that shows in the rendered objects costs no further render.
 * `mayName` leaves values out.
 */
export async function findUnusedValues(
  sides: { base: ProbedRelease | undefined; head: ProbedRelease; isNewChart: boolean },
  mayName: (path: ValuePath) => boolean,
): Promise<UnusedValue[]> {
  const head = new Probe(sides.head)
  const base = sides.base && new Probe(sides.base)
  const { values } = sides.head
  const formerValues = sides.base?.values ?? {}
  const isSwitchedOff = (path: ValuePath): boolean =>
    path.at(-1) !== 'enabled' &&
    path.some((_, depth) => at(values, ...path.slice(0, depth), 'enabled') === false)
  const leaves = leavesOf(values).filter(
    (path) => mayName(path) && !isSwitchedOff(path) && !ANCHOR_HOLDER.test(path[0] ?? ''),
  )
  const isEdited = (path: ValuePath): boolean =>
    !isEqual(at(values, ...path), at(formerValues, ...path))
  const tries = { left: TRIES }
  const describe = (group: ValuePath, wasRead: boolean): UnusedValue => {
    const path = narrowed(group, values, head.keys())
    return { path, wasRead, meant: meantBy(path, head.keys()) }
  }

  const edited = await unread(
    editedSuspects(leaves.filter(isEdited), head, base),
    head,
    formerValues,
    tries,
  )
  const found = edited.map((path) => describe(path, false))
  if (!base || !sides.isNewChart) return found
  const unedited = leaves.filter((path) => !isEdited(path))
  for (const path of await unread(droppedSuspects(unedited, head, base), head, {}, tries))
    if (await base.alters(path, undefined)) found.push(describe(path, true))
  return found
}

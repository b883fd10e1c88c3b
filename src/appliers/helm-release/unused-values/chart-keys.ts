import { type FileTree, textOf } from '../../../files/tree.ts'
import { cached } from '../../../lib/memo.ts'
import {
  at,
  child,
  isEqual,
  isMap,
  type Json,
  type JsonMap,
  mapAt,
  mergeDeep,
} from '../../../manifest/json.ts'
import { tryParseYaml } from '../../../manifest/yaml.ts'

/** The keys that lead to a value. A list counts as one value, since Helm replaces it whole. */
export type ValuePath = readonly string[]

/**
 * What a template can ask of the cluster or the release, so that a render here may take another
 * branch than Flux's.
 */
const ASKS_THE_CLUSTER = /\blookup\s|\.Capabilities\.|\.Release\.(Is|Revision)/

function defaultsOf(chart: FileTree): JsonMap {
  const file = chart.files.get('values.yaml')
  const subcharts = chart.children('charts').filter((path) => chart.hasDirectory(path))
  const inherited = subcharts.map((path) => [
    path.slice('charts/'.length),
    defaultsOf(chart.subtree(path)),
  ])
  return mergeDeep(Object.fromEntries(inherited), mapAt(file && tryParseYaml(textOf(file))[0]))
}

/** What a chart's files suggest about a value. This only chooses what to try: a render decides. */
export class ChartKeys {
  readonly #defaults: JsonMap
  readonly #templates: { text: string; isDoubtful: boolean }[]
  readonly #namings = new Map<string, { isDoubtful: boolean }[]>()

  constructor(chart: FileTree) {
    this.#defaults = defaultsOf(chart)
    this.#templates = [...chart.files]
      .filter(([path]) => /(^|\/)templates\//.test(path) && !path.endsWith('NOTES.txt'))
      .map(([, file]) => ({ text: textOf(file), isDoubtful: ASKS_THE_CLUSTER.test(textOf(file)) }))
  }

  #naming(key: string): { isDoubtful: boolean }[] {
    return cached(this.#namings, key, () =>
      this.#templates.filter(({ text }) => text.includes(`.${key}`) || text.includes(`"${key}"`)),
    )
  }

  /** The index of the first key that the chart's defaults lack, or -1. */
  firstUnlisted(path: ValuePath): number {
    return path.findIndex(
      (_, index) => at(this.#defaults, ...path.slice(0, index + 1)) === undefined,
    )
  }

  /**
   * Whether a template hands a map on whole, as `toYaml` and `with` do, and so may read keys that
   * it never names.
   */
  #isHandedOn(key: string): boolean {
    return this.#templates.some(({ text }) => {
      const [, ...rests] = text.split(`.${key}`)
      return text.includes(`"${key}"`) || rests.some((rest) => /^[\s)|}]/.test(rest))
    })
  }

  /** Whether no template can get at the value, in any branch. */
  #isOutOfReach(path: ValuePath): boolean {
    const depth = this.firstUnlisted(path)
    // A subchart spells the path without its own name.
    const isSpelled = this.#templates.some(({ text }) =>
      text.includes(`.Values.${path.slice(1, depth + 1).join('.')}`),
    )
    return (
      this.isForeign(path) &&
      !(depth > 0 && isSpelled) &&
      !this.#isHandedOn(path[depth - 1] ?? 'Values')
    )
  }

  /**
   * Whether the path leaves the keys that the chart's defaults list, and no template spells it out.
   */
  isForeign(path: ValuePath): boolean {
    const depth = this.firstUnlisted(path)
    if (depth < 0) return false
    const holder = at(this.#defaults, ...path.slice(0, depth))
    const takesAnyKey = depth > 0 && (!isMap(holder) || Object.keys(holder).length === 0)
    if (takesAnyKey) return false
    const spelled = `.Values.${path.slice(0, depth + 1).join('.')}`
    return !this.#templates.some(({ text }) => text.includes(spelled))
  }

  isNamed(key: string): boolean {
    return this.#naming(key).length > 0
  }

  isDefault(path: ValuePath, value: Json | undefined): boolean {
    return isEqual(at(this.#defaults, ...path), value)
  }

  /** Whether a template that may read the value also depends on what only the cluster knows. */
  dependsOnCluster(path: ValuePath): boolean {
    const readers = path
      .map((key) => this.#naming(key))
      .findLast((templates) => templates.length > 0)
    return (readers?.some(({ isDoubtful }) => isDoubtful) ?? false) && !this.#isOutOfReach(path)
  }

  /** Every path of the defaults. */
  paths(holder: Json | undefined = this.#defaults, path: ValuePath = []): ValuePath[] {
    return Object.keys(mapAt(holder)).flatMap((key) => [
      [...path, key],
      ...this.paths(child(holder, key) ?? null, [...path, key]),
    ])
  }
}

const known = new WeakMap<FileTree, ChartKeys>()

/** Many releases share a chart. */
export const keysOf = (chart: FileTree): ChartKeys =>
  cached(known, chart, () => new ChartKeys(chart))

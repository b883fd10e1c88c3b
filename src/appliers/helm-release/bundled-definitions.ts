import { type FileTree, textOf } from '../../files/tree.ts'
import { cached, once } from '../../lib/memo.ts'
import type { Json } from '../../manifest/json.ts'
import { flattenLists, isCrd, isKubeObject, type KubeObject } from '../../manifest/object.ts'
import { parseYaml, splitDocuments, YamlError } from '../../manifest/yaml.ts'
import { isBundledCrd } from './chart-calls.ts'

/**
 * The files in a chart's `crds/`. They are often most of what the chart renders, and helm prints
 * them as they are, so one parse of each document serves the chart and all its renders.
 */
export class BundledDefinitions {
  readonly #chart: FileTree
  readonly #parsed = new Map<string, Json[]>()

  constructor(chart: FileTree) {
    this.#chart = chart
  }

  /** Parses one document as helm printed it. */
  parse(printed: string): Json[] {
    const text = printed.replace(/^# Source: .*\n/, '')
    return cached(this.#parsed, text, () => parseYaml(text, { lastKeyWins: true }))
  }

  /** A document that does not parse is left out, since the render reports it. */
  readonly all = once((): KubeObject[] => {
    const files = [...this.#chart.files].filter(([path]) => isBundledCrd(path))
    const documents = files
      .flatMap(([, file]) => splitDocuments(`${textOf(file)}\n`))
      .flatMap((text) => {
        try {
          return this.parse(text)
        } catch (error) {
          if (error instanceof YamlError) return []
          throw error
        }
      })
    return flattenLists(documents).filter(isKubeObject).filter(isCrd)
  })
}

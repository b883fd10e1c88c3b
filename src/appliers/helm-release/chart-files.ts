import { type FileTree, memoryTree, textOf } from '../../files/tree.ts'
import { isMap, type Json, toJsonText } from '../../manifest/json.ts'
import { unpack } from '../../net/archive.ts'

const SCHEMA = /(^|\/)values\.schema\.json$/
const PACKED_SUBCHART = /(^|\/)charts\/[^/]+\.tgz$/
const PACKING_DEPTH = 10

/** Helm would follow a reference in a schema to any URL or file, so those that leave the schema are dropped. */
function selfContained(text: string): string {
  try {
    const schema = JSON.parse(text) as Json
    const embedded = new Set([...text.matchAll(/"\$id"\s*:\s*"([^"#]*)/g)].map((match) => match[1]))
    const prune = (value: Json | undefined): Json | undefined => {
      if (Array.isArray(value)) return value.map((item) => prune(item) ?? null)
      if (!isMap(value)) return value
      const isOutward = ([key, target]: [string, Json | undefined]): boolean => {
        if (typeof target !== 'string') return false
        if (key === '$schema') return !/^https?:\/\/json-schema\.org\//.test(target)
        return (
          /^\$(dynamic|recursive)?ref$/i.test(key) &&
          !target.startsWith('#') &&
          !(URL.canParse(target) && embedded.has(target.split('#')[0]))
        )
      }
      return Object.fromEntries(
        Object.entries(value).flatMap((entry) => (isOutward(entry) ? [] : [[entry[0], prune(entry[1])]])),
      )
    }
    return toJsonText(prune(schema))
  } catch {
    // Helm refuses it for the same reason, with a better message.
    return '{'
  }
}

/** The files to write for helm. Packed subcharts are unpacked, so that their schemas are seen too. */
export async function chartFiles(chart: FileTree, validates: boolean, depth = 0): Promise<[string, Buffer | string][]> {
  const files: [string, Buffer | string][] = []
  for (const [path, file] of chart.files) {
    if (PACKED_SUBCHART.test(path) && depth < PACKING_DEPTH) {
      const contents = [...(await unpack(file.read()))].map(
        ([name, content]) => [path.replace(/\.tgz$/, name.slice(name.indexOf('/'))), content] as const,
      )
      files.push(...(await chartFiles(memoryTree(contents), validates, depth + 1)))
    } else if (!SCHEMA.test(path)) files.push([path, file.read()])
    else if (validates) files.push([path, selfContained(textOf(file))])
  }
  return files
}

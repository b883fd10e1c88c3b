import { percentEncode, unicodeEscape } from '../../lib/escapes.ts'

/**
 * A value as the engine hands it to a filter: maps are Maps with sorted keys, and none is
 * undefined.
 */
export type Value = undefined | null | boolean | number | string | Value[] | Map<Value, Value>

/** The keys of a map in the order in which its author wrote them. */
export type KeyOrder = (map: Map<Value, Value>) => Value[]

function quoted(text: string): string {
  const quote = text.includes("'") && !text.includes('"') ? '"' : "'"
  const escaped = JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"')
  return quote + escaped.replaceAll(quote, `\\${quote}`) + quote
}

function toJson(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(toJson).join(', ')}]`
  if (value instanceof Map)
    return `{${[...value].map(([key, item]) => `${toJson(String(key))}: ${toJson(item)}`).join(', ')}}`
  return JSON.stringify(value ?? null).replace(/[<>&'\u007f-\uffff]/g, unicodeEscape)
}

/** Keyword arguments arrive as a final Map. */
function named(args: Value[], ...names: string[]): Value[] {
  const keywords = args.at(-1) instanceof Map ? (args.at(-1) as Map<Value, Value>) : undefined
  const positional = keywords ? args.slice(0, -1) : args
  return names.map((name, index) => keywords?.get(name) ?? positional[index])
}

/** What MiniJinja lacks, or does differently from Jinja2. */
export function pythonFilters(
  keysOf: KeyOrder,
): Record<string, (value: Value, ...args: Value[]) => Value> {
  const repr = (value: Value): string => {
    if (value === undefined || value === null) return 'None'
    if (typeof value === 'boolean') return value ? 'True' : 'False'
    if (Array.isArray(value)) return `[${value.map(repr).join(', ')}]`
    if (value instanceof Map)
      return `{${keysOf(value)
        .map((key) => `${repr(key)}: ${repr(value.get(key))}`)
        .join(', ')}}`
    return typeof value === 'string' ? quoted(value) : String(value)
  }
  const text = (value: Value): string =>
    typeof value === 'string' ? value : value === undefined ? '' : repr(value)
  const sequence = (value: Value): Value[] =>
    value instanceof Map ? keysOf(value) : Array.isArray(value) ? value : [...text(value)]
  const entries = (value: Value): [Value, Value][] =>
    value instanceof Map ? keysOf(value).map((key) => [key, value.get(key)]) : []
  const percentEncoded = (value: Value): string => percentEncode(text(value))
  return {
    __print: (value, isNone, isFloat) =>
      isNone ? 'None' : isFloat && Number.isInteger(value) ? `${value}.0` : text(value),
    __keys: sequence,
    __items: entries,
    __values: (value) => entries(value).map(([, item]) => item),
    items: entries,
    string: text,
    tojson: toJson,
    wordcount: (value) => text(value).match(/\w+/g)?.length ?? 0,
    urlencode: (value) =>
      value instanceof Map
        ? entries(value)
            .map((pair) => pair.map(percentEncoded).join('='))
            .join('&')
            .replaceAll('%20', '+')
        : percentEncoded(value).replaceAll('%2F', '/'),
    join: (value, ...args) => {
      const [separator, attribute] = named(args, 'd', 'attribute')
      return sequence(value)
        .map((item) =>
          text(
            (attribute !== undefined && item instanceof Map ? item.get(attribute) : item) ?? null,
          ),
        )
        .join(text(separator))
    },
    int: (value, ...args) => {
      const number = value === '' || value === undefined ? Number.NaN : Math.trunc(Number(value))
      return Number.isNaN(number) ? (named(args, 'default')[0] ?? 0) : number
    },
    replace: (value, ...args) => {
      const [old, replacement, count = Infinity] = named(args, 'old', 'new', 'count')
      let left = Number(count)
      return text(value).replaceAll(text(old), (match) => (left-- > 0 ? text(replacement) : match))
    },
    indent: (value, ...args) => {
      const [width = 4, first, blank] = named(args, 'width', 'first', 'blank')
      const padding = typeof width === 'string' ? width : ' '.repeat(Number(width))
      return text(value)
        .split('\n')
        .map((line, index) =>
          (index === 0 ? first : line !== '' || blank) ? padding + line : line,
        )
        .join('\n')
    },
    truncate: (value, ...args) => {
      const [length = 255, killWords, end = '...', leeway = 5] = named(
        args,
        'length',
        'killwords',
        'end',
        'leeway',
      )
      if (text(value).length <= Number(length) + Number(leeway)) return text(value)
      const kept = text(value).slice(0, Number(length) - text(end).length)
      return (killWords ? kept : kept.replace(/ [^ ]*$/, '')) + text(end)
    },
    format: (value, ...args) =>
      text(value).replace(
        /%(0?)(\d*)(?:\.(\d+))?([sdf%])/g,
        (_, zero: string, width: string, digits: string | undefined, type: string) => {
          if (type === '%') return '%'
          const next = args.shift()
          const printed =
            type === 's'
              ? text(next)
              : type === 'd'
                ? String(Math.trunc(Number(next)))
                : Number(next).toFixed(Number(digits ?? 6))
          return printed.padStart(Number(width), zero || ' ')
        },
      ),
  }
}

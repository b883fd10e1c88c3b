const STRING = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`
const OPENING =
  /\{%[-+]?\s*raw\s*[-+]?%\}[\s\S]*?\{%[-+]?\s*endraw\s*[-+]?%\}|\{#[\s\S]*?#\}|\{\{|\{%/g

/** Where a tag ends. Strings and the braces of a map may hold what looks like its end. */
function endOfTag(source: string, from: number, closing: string): number {
  const parts = new RegExp(`${STRING}|%\\}|[{}]`, 'gs')
  parts.lastIndex = from
  let depth = 0
  for (let match = parts.exec(source); match; match = parts.exec(source)) {
    if (depth === 0 && source.startsWith(closing, match.index)) return match.index
    depth += match[0] === '{' ? 1 : match[0] === '}' ? -1 : 0
  }
  return -1
}

/** The engine sorts the keys of maps; these calls go to filters that restore the written order. */
function keepingOrder(code: string): string {
  return code
    .replace(
      new RegExp(`${STRING}|\\.(items|keys|values)\\(\\s*\\)(?![.[])`, 'gs'),
      (whole, method?: string) => (method ? `|__${method}` : whole),
    )
    .replace(/^([-+]?\s*for\s+\w+\s+in\s+[\w.]+)(\s*[-+]?)$/, '$1|__keys$2')
}

function printing(code: string): string {
  const [, before, expression, after] = /^([-+]?)(.*?)([-+]?)$/s.exec(code) ?? []
  return `{%${before} with __value = (${expression}) %}{{ __value|__print(__value is none, __value is float)|safe }}{% endwith ${after}%}`
}

/**
 * Rewrites a Jinja2 template, line for line, so that MiniJinja prints values as Python does and
 * escapes nothing.
 */
export function toEngineDialect(template: string): string {
  const source = template.replace(/\r\n?/g, '\n')
  let result = ''
  let at = 0
  OPENING.lastIndex = 0
  for (let match = OPENING.exec(source); match; match = OPENING.exec(source)) {
    if (match[0].length > 2) continue
    const isOutput = match[0] === '{{'
    const end = endOfTag(source, match.index + 2, isOutput ? '}}' : '%}')
    if (end < 0) break
    const code = keepingOrder(source.slice(match.index + 2, end))
    result += source.slice(at, match.index) + (isOutput ? printing(code) : `{%${code}%}`)
    at = end + 2
    OPENING.lastIndex = at
  }
  return result + source.slice(at)
}

const STRING = /"(?:\\.|[^"\\\n])*"|`[^`]*`|'(?:\\.|[^'\\\n])*'/.source
const COMMENT = /\{\{(?:-\s)?\/\*[\s\S]*?(?:\*\/|$)/.source
const ACTION = new RegExp(`${COMMENT}|(\\{\\{(?:${STRING}|[^"\`'{}])*\\}\\})`, 'g')
const TOKEN = new RegExp(`${STRING}|[\\p{L}\\d_.$]+|\\s*(?:\\s-)?\\}\\}|\\s+|.`, 'gsu')

/** The `{{ … }}` of a Go template, without its comments. */
export function actionsIn(text: string): string[] {
  return text.includes('{{') ? [...text.matchAll(ACTION)].flatMap((match) => match[1] ?? []) : []
}

/**
 * Strings, names and chains of fields are one token each. Joined, the tokens give the action back.
 */
export function tokensOf(action: string): string[] {
  return action.match(TOKEN) ?? []
}

/** The text of a token that is a string. */
export function literalOf(token: string): string | undefined {
  if (token.startsWith('`')) return token.slice(1, -1)
  return token.startsWith('"') ? token.slice(1, -1).replace(/\\(["\\])/g, '$1') : undefined
}

export interface Replacement {
  /** Takes the place of the token. */
  token: string
  /** Receives the result of the call, as the next command of its pipeline. */
  pipedTo?: string
}

export type ReplaceToken = (token: string) => Replacement | undefined

function endOfCommand(tokens: string[], start: number): number {
  let depth = 0
  for (let index = start; index < tokens.length - 1; index++) {
    if (depth === 0 && (tokens[index] === '|' || tokens[index] === ')')) return index
    if (tokens[index] === '(') depth++
    if (tokens[index] === ')') depth--
  }
  return tokens.length - 1
}

export function rewriteAction(action: string, replace: ReplaceToken): string {
  const tokens = tokensOf(action)
  const rewritten = [...tokens]
  for (const [index, token] of tokens.entries()) {
    // After a parenthesis, a chain of fields belongs to what the parentheses yield.
    const replacement = tokens[index - 1] === ')' ? undefined : replace(token)
    if (!replacement) continue
    rewritten[index] = replacement.token
    if (!replacement.pipedTo) continue
    const end = endOfCommand(tokens, index)
    rewritten[end] = ` | ${replacement.pipedTo} ${tokens[end]}`
  }
  return rewritten.join('')
}

export function rewriteTemplate(text: string, replace: ReplaceToken): string {
  return text.replace(ACTION, (whole, action?: string) =>
    action ? rewriteAction(action, replace) : whole,
  )
}

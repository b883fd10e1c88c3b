type GlobPiece = '*' | ((character: string) => boolean)

function parseClass(
  characters: string[],
  from: number,
): { piece: GlobPiece; next: number } | undefined {
  let at = from
  const negated = characters[at] === '^'
  if (negated) at++
  const take = (): string | undefined => {
    const character = characters[at++]
    if (character === '\\') return characters[at++]
    return character === '-' || character === ']' ? undefined : character
  }
  const ranges: [string, string][] = []
  while (characters[at] !== ']' || ranges.length === 0) {
    const low = take()
    let high = low
    if (characters[at] === '-') {
      at++
      high = take()
    }
    if (low === undefined || high === undefined) return undefined
    ranges.push([low, high])
  }
  return {
    piece: (character) =>
      ranges.some(([low, high]) => low <= character && character <= high) !== negated,
    next: at + 1,
  }
}

function parse(pattern: string): GlobPiece[] | undefined {
  const characters = [...pattern]
  const pieces: GlobPiece[] = []
  for (let at = 0; at < characters.length; ) {
    const character = characters[at++]
    if (character === '*') pieces.push('*')
    else if (character === '?') pieces.push(() => true)
    else if (character === '[') {
      const parsed = parseClass(characters, at)
      if (!parsed) return undefined
      pieces.push(parsed.piece)
      at = parsed.next
    } else {
      const literal = character === '\\' ? characters[at++] : character
      if (literal === undefined) return undefined
      pieces.push((other) => other === literal)
    }
  }
  return pieces
}

/**
 * A matcher for Go's `path.Match` syntax, in which `*` matches any character. A malformed pattern
 * matches nothing. Patterns come from pull requests, so this backtracks to the last star only,
 * where a RegExp could take for ever.
 */
export function compileGlob(pattern: string): (text: string) => boolean {
  if (!/[*?[\\]/.test(pattern)) return (text) => text === pattern
  if (/^\*[^*?[\\]*$/.test(pattern)) return (text) => text.endsWith(pattern.slice(1))
  const pieces = parse(pattern)
  if (!pieces) return () => false
  return (text) => {
    const characters = [...text]
    let [piece, at, star, starAt] = [0, 0, -1, 0]
    while (at < characters.length) {
      const current = pieces[piece]
      if (current === '*') [star, starAt] = [piece++, at]
      else if (current?.(characters[at] as string)) [piece, at] = [piece + 1, at + 1]
      else if (star < 0) return false
      else [piece, at] = [star + 1, ++starAt]
    }
    return pieces.slice(piece).every((rest) => rest === '*')
  }
}

/**
 * For a pattern of segments, where `**` spans any number: how many leading segments of a path it
 * can match.
 */
export function compilePathGlob(
  pattern: readonly string[],
): (segments: readonly string[]) => number[] {
  const matchers = pattern.map((segment) => (segment === '**' ? undefined : compileGlob(segment)))
  return (segments) => {
    let lengths = [0]
    for (const matches of matchers) {
      const shortest = lengths[0]
      if (shortest === undefined) break
      lengths = matches
        ? lengths
            .filter((at) => at < segments.length && matches(segments[at] as string))
            .map((at) => at + 1)
        : Array.from({ length: segments.length - shortest + 1 }, (_, extra) => shortest + extra)
    }
    return lengths
  }
}

export function escapeRegExp(text: string): string {
  return text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&')
}

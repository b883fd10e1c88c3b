import { once } from '../lib/memo.ts'
import { nearestName } from '../lib/nearest-name.ts'

/** Among more names than this, only a name's neighbours in sorted order are compared with it. */
const FEW_NAMES = 200
const NEIGHBOURS = 8

const reversed = (text: string): string => [...text].reverse().join('')

function neighboursIn(sorted: readonly string[], name: string): string[] {
  let [low, high] = [0, sorted.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if ((sorted[middle] ?? '') < name) low = middle + 1
    else high = middle
  }
  return sorted.slice(Math.max(0, low - NEIGHBOURS), low + NEIGHBOURS)
}

/**
 * Finds the name that was probably meant, in a time that hardly grows with the number of names. A
 * slip leaves the start or the end of a name intact, so the names are sorted from both ends.
 */
export function suggesterOf(names: readonly string[]): (name: string) => string | undefined {
  if (names.length <= FEW_NAMES) return (name) => nearestName(name, names)
  const byStart = once(() => names.toSorted())
  const byEnd = once(() => names.map(reversed).sort())
  return (name) =>
    nearestName(name, [
      ...neighboursIn(byStart(), name),
      ...neighboursIn(byEnd(), reversed(name)).map(reversed),
    ])
}

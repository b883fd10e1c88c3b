import { best } from './collections.ts'

/** How many characters must be added, dropped, replaced or swapped with their neighbour. */
function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, column) => column)]
  const cell = (row: number, column: number): number => rows[row]?.[column] ?? Infinity
  for (let row = 1; row <= a.length; row++) {
    const cells = [row]
    rows.push(cells)
    for (let column = 1; column <= b.length; column++) {
      const replaced = cell(row - 1, column - 1) + Number(a[row - 1] !== b[column - 1])
      const isSwap = a[row - 1] === b[column - 2] && a[row - 2] === b[column - 1]
      const swapped = isSwap ? cell(row - 2, column - 2) + 1 : Infinity
      cells.push(Math.min(replaced, swapped, cell(row - 1, column) + 1, cell(row, column - 1) + 1))
    }
  }
  return cell(a.length, b.length)
}

// No name in Kubernetes is longer, and the comparison takes time by the square of the length.
const LONGEST_NAME = 253

/**
 * The candidate that was probably meant: a slip of the keys away, or the same name with a word more
 * or less.
 */
export function nearestName(name: string, candidates: Iterable<string>): string | undefined {
  if (name.length > LONGEST_NAME) return undefined
  const typed = name.toLowerCase()
  const allowed = Math.min(3, Math.floor(name.length / 4))
  const hasAsWords = (whole: string, part: string): boolean => `-${whole}-`.includes(`-${part}-`)
  const closeness = (candidate: string): number => {
    if (candidate === name || candidate.length > LONGEST_NAME) return -Infinity
    const other = candidate.toLowerCase()
    const distance = editDistance(typed, other)
    return distance <= allowed || hasAsWords(typed, other) || hasAsWords(other, typed)
      ? -distance
      : -Infinity
  }
  return best(candidates, closeness, -LONGEST_NAME)
}

import type { Change, Problem } from '../../plan/plan.ts'

/** Who gets room first. A few of each kind of finding come before the deletions, so neither crowds out the other. */
export const RANKS = {
  firstFindings: 0,
  dataLoss: 1,
  destructive: 2,
  errors: 3,
  firstRows: 4,
  unchecked: 5,
  details: 6,
  notableDiffs: 7,
  warnings: 8,
  rows: 9,
  diffs: 10,
  wholeDiffs: 11,
  rest: 12,
}

/** One row, bullet or diff of a report. */
export interface Piece {
  /** Its versions, shortest first, each with how urgent it is. Lower ranks get room first. */
  forms: { rank: number; text: string }[]
  /** The entries of the plan that it stands for. */
  tells?: readonly (Change | Problem)[]
}

export const piece = (rank: number, text: string): Piece => ({ forms: [{ rank, text }] })

export interface Section {
  opening: string
  closing?: string
  pieces: Piece[]
  /** What its pieces are called when some are cut, in the singular. */
  noun: string
}

export interface Fitted {
  text: string
  /** For each section that lost pieces, how many. */
  cut: [noun: string, count: number][]
  isAbridged: boolean
  /** The entries that a piece which was cut stands for. */
  omitted: Set<Change | Problem>
}

const sizeOf = (text: string): number => Buffer.byteLength(text) + 1

/** Spends a number of bytes on the most urgent pieces, and prints those in their own order. */
export function fitInto(sections: Section[], bytes: number): Fitted {
  const chosen = new Map<Piece, string>()
  const opened = new Set<Section>()
  const steps = sections.flatMap((section) =>
    section.pieces.flatMap((piece) => piece.forms.map((form) => ({ section, piece, ...form }))),
  )
  let left = bytes
  for (const { section, piece, text } of steps.sort((a, b) => a.rank - b.rank)) {
    const earlier = chosen.get(piece)
    const frame = opened.has(section) ? 0 : sizeOf(section.opening) + sizeOf(section.closing ?? '') + 2
    const cost = frame + sizeOf(text) - (earlier === undefined ? 0 : sizeOf(earlier))
    if (cost > left) continue
    left -= cost
    opened.add(section)
    chosen.set(piece, text)
  }
  const printed = sections
    .filter((section) => opened.has(section))
    .map(({ opening, pieces, closing }) =>
      [opening, ...pieces.flatMap((piece) => chosen.get(piece) ?? []), ...(closing ? [closing] : [])].join('\n'),
    )
  const cut = sections
    .map(({ noun, pieces }): [string, number] => [noun, pieces.filter((piece) => !chosen.has(piece)).length])
    .filter(([, count]) => count > 0)
  return {
    text: printed.join('\n\n'),
    cut,
    isAbridged: [...chosen].some(([piece, text]) => text !== piece.forms.at(-1)?.text),
    omitted: new Set(
      sections.flatMap(({ pieces }) => pieces.flatMap((piece) => (chosen.has(piece) ? [] : (piece.tells ?? [])))),
    ),
  }
}

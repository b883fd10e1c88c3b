import { groupBy } from '../../lib/collections.ts'
import type { Change, Problem } from '../../plan/plan.ts'
import { plural } from '../../plan/verdict.ts'

/** What gets room first. A few findings come before the deletions, so that both always show. */
export const RANKS = {
  firstFindings: 0,
  dataLoss: 1,
  destructive: 2,
  lossNames: 3,
  errors: 4,
  firstRows: 5,
  unchecked: 6,
  details: 7,
  notableDiffs: 8,
  warnings: 9,
  rows: 10,
  diffs: 11,
  wholeDiffs: 12,
  rest: 13,
  everyLine: 14,
}

type Entries = readonly (Change | Problem)[]

export interface Form {
  /** Lower ranks get room first. */
  rank: number
  text: string
  /** Entries that this form only counts, though a reader needs their names. */
  omits?: Entries
}

/** One row, bullet or diff of a report. */
export interface Piece {
  /** The piece's versions, shortest first. */
  forms: Form[]
  /** The entries of the plan that the piece stands for. */
  tells?: Entries
}

export const piece = (rank: number, text: string): Piece => ({ forms: [{ rank, text }] })

export interface Section {
  opening: string
  closing?: string
  pieces: Piece[]
  /** What the pieces are called when some are cut, in the singular. */
  noun: string
}

export interface Fitted {
  text: string
  /** How many pieces were cut, by what they are called. */
  cut: [noun: string, count: number][]
  isAbridged: boolean
  /** The entries of the pieces that were cut, and those that the chosen forms omit. */
  omitted: Set<Change | Problem>
}

const sizeOf = (text: string): number => Buffer.byteLength(text) + 1

/** Spends a number of bytes on the most urgent pieces, and prints those in their own order. */
export function fitInto(sections: Section[], bytes: number): Fitted {
  const chosen = new Map<Piece, Form>()
  const opened = new Set<Section>()
  const steps = sections.flatMap((section) =>
    section.pieces.flatMap((piece) => piece.forms.map((form) => ({ section, piece, form }))),
  )
  let left = bytes
  for (const { section, piece, form } of steps.sort((a, b) => a.form.rank - b.form.rank)) {
    const earlier = chosen.get(piece)
    const frame = opened.has(section)
      ? 0
      : sizeOf(section.opening) + sizeOf(section.closing ?? '') + 2
    const cost = frame + sizeOf(form.text) - (earlier ? sizeOf(earlier.text) : 0)
    if (cost > left) continue
    left -= cost
    opened.add(section)
    chosen.set(piece, form)
  }
  const printed = sections
    .filter((section) => opened.has(section))
    .map(({ opening, pieces, closing }) =>
      [
        opening,
        ...pieces.flatMap((piece) => chosen.get(piece)?.text ?? []),
        ...(closing ? [closing] : []),
      ].join('\n'),
    )
  const cutNouns = sections.flatMap(({ noun, pieces }) =>
    pieces.filter((piece) => !chosen.has(piece)).map(() => noun),
  )
  const cut = [...groupBy(cutNouns, String)].map(([noun, all]): [string, number] => [
    noun,
    all.length,
  ])
  const omittedOf = (piece: Piece): Entries =>
    (chosen.has(piece) ? chosen.get(piece)?.omits : piece.tells) ?? []
  return {
    text: printed.join('\n\n'),
    cut,
    isAbridged: [...chosen].some(([piece, { text }]) => text !== piece.forms.at(-1)?.text),
    omitted: new Set(sections.flatMap(({ pieces }) => pieces.flatMap(omittedOf))),
  }
}

// Room for the longest note on what was cut, without its link.
export const CUT_NOTE_BYTES = 600

export function cutNote({ cut, isAbridged }: Fitted, runUrl: string | undefined): string {
  const losses = [
    ...cut.map(([noun, count]) => plural(count, noun)),
    ...(isAbridged ? ['some details'] : []),
  ]
  if (losses.length === 0) return ''
  const summary = runUrl ? `the [job summary](${runUrl})` : 'the job summary'
  const outputs = 'the `html-file` or `report-file` output for everything'
  return `> [!NOTE]\n> Cut to fit: ${losses.join(', ')}. See ${summary}, and ${outputs}.`
}

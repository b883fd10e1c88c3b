import type { SourceLocation } from '../plan/plan.ts'
import type { ChangedFile } from './replies.ts'

export interface Anchor {
  path: string
  line: number
  side: 'LEFT' | 'RIGHT'
}

interface HunkLine {
  line: number
  text: string
  isChanged: boolean
}

// Git may align a removed document so that its first lines count as context.
const ALIGNMENT_SLACK = 4

function linesOn(side: Anchor['side'], patch: string): HunkLine[] {
  const [own, other] = side === 'LEFT' ? ['-', '+'] : ['+', '-']
  const lines: HunkLine[] = []
  let next = 0
  for (const row of patch.split('\n')) {
    const header = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(row)
    if (header) next = Number(header[side === 'LEFT' ? 1 : 2])
    else if (row !== '' && row[0] !== other && row[0] !== '\\')
      lines.push({ line: next++, text: row.slice(1).trimEnd(), isChanged: row[0] === own })
  }
  return lines
}

/**
 * Where a review comment can go; one bad anchor would fail the whole review. A plan's lines count
 * in the test merge and GitHub's in the pull request's own commits, so with the line's `text` the
 * nearest equal line is taken.
 */
export function findAnchor(
  files: readonly ChangedFile[],
  source: SourceLocation,
  text: string | undefined,
): Anchor | undefined {
  const side = source.side === 'base' ? 'LEFT' : 'RIGHT'
  const file = files.find(
    ({ filename, previous_filename }) =>
      (side === 'LEFT' ? (previous_filename ?? filename) : filename) === source.file,
  )
  const lines = linesOn(side, file?.patch ?? '')
  const distance = ({ line }: HunkLine): number => Math.abs(line - (source.line ?? 0))
  const isCandidate = (candidate: HunkLine): boolean =>
    source.line === undefined
      ? candidate.isChanged
      : text === undefined
        ? distance(candidate) === 0
        : candidate.text === text.trimEnd()
  const [nearest] = lines.filter(isCandidate).sort((a, b) => distance(a) - distance(b))
  const chosen =
    side === 'RIGHT'
      ? nearest
      : lines.find(
          ({ line, isChanged }) =>
            nearest && isChanged && line >= nearest.line && line <= nearest.line + ALIGNMENT_SLACK,
        )
  return file && chosen && { path: file.filename, line: chosen.line, side }
}

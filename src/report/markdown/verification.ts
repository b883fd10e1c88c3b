import type { Plan } from '../../plan/plan.ts'
import { foldFindings } from '../fold-findings.ts'
import {
  faultsOfRun,
  STATE_ICONS,
  verificationHeading,
  verificationProblem,
  verificationsByCluster,
} from '../verification.ts'
import { CUT_NOTE_BYTES, cutNote, fitInto, type Piece, RANKS, type Section } from './budget.ts'
import { MarkdownItems } from './items.ts'
import type { MarkdownOptions } from './options.ts'

const SECTION_BYTES = 6000
// How many of a cluster's problems are named, as room allows.
const NAMED_PROBLEMS = [0, 1, 5, 20, Infinity]

/** One line for each cluster, with a line below it for each applier that is not applied. */
export function verificationSection(plan: Plan, items: MarkdownItems, opening: string): Section {
  const pieces = verificationsByCluster(plan.verification ?? []).map(
    ({ state, line, problems }): Piece => {
      const title = `- ${STATE_ICONS[state]} ${items.print(line)}`
      const below = problems.map((each) => `  - ${items.print(verificationProblem(each))}`)
      const forms = NAMED_PROBLEMS.map((most, index) => ({
        rank: most === Infinity ? RANKS.errors : RANKS.firstFindings + index / 10,
        text: [title, ...below.slice(0, most)].join('\n'),
      }))
      return { forms }
    },
  )
  return { opening, noun: 'cluster', pieces }
}

/** The short section that is added to the comment after the merge. */
export function renderVerification(plan: Plan, options: MarkdownOptions = {}): string {
  const { bytes = SECTION_BYTES, runUrl } = options
  const items = new MarkdownItems(plan, options)
  const { icon, phrase } = verificationHeading(plan)
  const heading = `### ${icon} After the merge: ${items.print(phrase)}`
  const commit = items.print(plan.head ? ['Checked at ', { name: plan.head.slice(0, 7) }] : [])
  const about = [commit, runUrl && `[run](${runUrl})`].filter(Boolean).join(' · ')
  const page = (...body: string[]): string =>
    `${[heading, ...body, about && `<sub>${about}</sub>`].filter(Boolean).join('\n\n')}\n`
  const room = bytes - Buffer.byteLength(page(runUrl ?? '')) - CUT_NOTE_BYTES
  const section = verificationSection(plan, items, '')
  const faults = foldFindings(faultsOfRun(plan)).map((each) =>
    items.finding(each, RANKS.firstFindings),
  )
  const fitted = fitInto([{ ...section, pieces: [...faults, ...section.pieces] }], room)
  return page(fitted.text.trim(), cutNote(fitted, runUrl))
}

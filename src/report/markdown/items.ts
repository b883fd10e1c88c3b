import type { Plan } from '../../plan/plan.ts'
import { isDangerous, isOwn, plural } from '../../plan/verdict.ts'
import { linesOf } from '../blocks.ts'
import * as describe from '../describe.ts'
import type { DiffLine } from '../diff-lines.ts'
import {
  actionOf,
  type DiffLook,
  diffTitle,
  type Member,
  memberName,
  membersOf,
} from '../diff-title.ts'
import { inline, shortened } from '../escape.ts'
import { changesOf, countObjects, type Diff } from '../fold-diffs.ts'
import type { RepeatedFinding } from '../fold-findings.ts'
import { type Loss, losesData } from '../fold-losses.ts'
import { helpUrlOf, type LinkOptions, urlOf } from '../links.ts'
import { countByKind } from '../objects.ts'
import { joined, listOf, namesOf, type Phrase, type Printer, printPhrase } from '../phrase.ts'
import { clustersAmong, countedClusters } from '../wording.ts'
import { type Form, type Piece, RANKS } from './budget.ts'
import { code, fenced, htmlCode, prose } from './escape.ts'

const ABRIDGED = { lines: 30, width: 240, members: 30, sources: 3 }
const CLUSTERS_AT_LINE = 200
// Longer lists are collapsed.
const OPEN_LIST = { repeats: 3, members: 6, losses: 20 }
// How many of its objects a loss names, as room allows.
const NAMED_LOSSES = [5, 50, 250, 1000, Infinity]
const ICONS = { created: '🟢', drifted: '🟡', deleted: '🔴' }

/** A diff is cut short, or is whole and names all its objects, or also has each object's lines. */
type Detail = 'abridged' | 'named' | 'whole'

/** Inside `<summary>`, Markdown is not read. */
const SUMMARY: Printer = {
  words: String,
  strong: (text) => `<b>${text}</b>`,
  name: htmlCode,
  message: htmlCode,
  source: (_, label) => htmlCode(label),
  code: htmlCode,
}

export const inSummary = (phrase: Phrase): string => printPhrase(phrase, SUMMARY)

export function clusterList(clusters: string[]): string {
  return printPhrase(namesOf(clusters, CLUSTERS_AT_LINE), { ...SUMMARY, name: code })
}

export function details(summary: string, body: string, isOpen = false): string {
  return `<details${isOpen ? ' open' : ''}><summary>${summary}</summary>\n\n${body}\n\n</details>`
}

const bullets = (lines: string[]): string => lines.map((line) => `- ${line}`).join('\n')

const indented = (text: string): string => text.replace(/^(?=.)/gm, '  ')

/** The single bullets and diffs of a Markdown report. */
export class MarkdownItems {
  readonly #plan: Plan
  readonly #printer: Printer

  constructor(plan: Plan, links: LinkOptions) {
    this.#plan = plan
    const link = (text: string, url: string | undefined): string => {
      // Parsers disagree on backticks and brackets inside a link's text.
      const label = code(text.replace(/[`[\]]/g, '?'))
      return url ? `[${label}](${url})` : label
    }
    this.#printer = {
      words: String,
      strong: (text) => `**${text}**`,
      name: code,
      message: prose,
      source: (source, label) => link(label, urlOf(source, plan, links)),
      code: (name) => link(name, helpUrlOf(name, links)),
    }
  }

  print(phrase: Phrase): string {
    return printPhrase(phrase, this.#printer)
  }

  #below(context: Phrase): string {
    return context.length > 0 ? `<br><sub>${this.print(context)}</sub>` : ''
  }

  finding(finding: RepeatedFinding, rank: number): Piece {
    const { first, others } = finding
    const subject = describe.leadOf(first.problem)
    const context = this.#below(describe.findingContext(this.#plan, first))
    const lead = subject ? `**${code(subject)}**: ` : ''
    const text = `- ${lead}${prose(describe.messageOf(first.problem))}${context}`
    const tells = [first, ...others].flatMap(({ problems }) => problems)
    if (others.length === 0) return { forms: [{ rank, text }], tells }

    const repeats = others.map((other) => this.print(describe.repeatPhrase(this.#plan, other)))
    const list =
      others.length > OPEN_LIST.repeats
        ? `${details(describe.likewise(finding), bullets(repeats))}\n`
        : bullets(repeats.map((repeat) => `Likewise ${repeat}`))
    const forms = [
      { rank, text: `${text}\n  - ${describe.likewise(finding)}` },
      { rank: Math.max(rank, RANKS.details), text: `${text}\n${indented(list)}` },
    ]
    return { forms, tells }
  }

  loss(loss: Loss): Piece {
    const holdData = loss.others.filter(losesData).map(({ id }) => id)
    const rest = loss.others.filter((change) => !losesData(change)).map(({ id }) => id)
    const title = `- ${this.print(describe.lossTitle(this.#plan, loss))}`
    const dataLine = (most: number): string[] =>
      holdData.length > 0
        ? [`  - ${this.print([...describe.DATA_LOSS, ': ', ...namesOf(holdData, most)])}`]
        : []
    const restLine = (most: number): string[] => {
      if (rest.length === 0) return []
      const names = this.print(namesOf(rest, most))
      if (Math.min(rest.length, most) <= OPEN_LIST.losses) return [`  - ${names}`]
      const summary = `${holdData.length > 0 ? 'The other' : 'The'} ${countByKind(rest)}`
      return [`${indented(details(summary, names))}\n`]
    }
    const rank = loss.changes.some(losesData) ? RANKS.dataLoss : RANKS.destructive
    const step = (index: number): number => index / NAMED_LOSSES.length
    const context = this.#below(describe.lossContext(this.#plan, loss))
    const clusters = this.#below(countedClusters(this.#plan, clustersAmong(loss.changes)))
    const dataLosses = loss.changes.filter(losesData)
    const form = (rank: number, ...lines: string[]): Form => ({ rank, text: lines.join('\n') })
    const allData = dataLine(Infinity)
    const forms = [
      ...NAMED_LOSSES.map((most, index) => ({
        ...form(rank + step(index), title, ...dataLine(most)),
        omits: holdData.length > most ? dataLosses : [],
      })),
      ...NAMED_LOSSES.map((most, index) =>
        form(RANKS.lossNames + step(index), title, ...allData, ...restLine(most)),
      ),
      form(RANKS.errors, title + clusters, ...allData, ...restLine(Infinity)),
      form(RANKS.details, title + context, ...allData, ...restLine(Infinity)),
    ]
    return { forms, tells: loss.changes }
  }

  #members(diff: Diff, members: Member[], detail: Detail): string {
    if (members.length === 0) return ''
    const count = countObjects(diff.members)
    const most = detail === 'abridged' ? ABRIDGED.members : Infinity
    const withLines = (member: Member): string =>
      this.print(joined([memberName(member), member.lines]))
    const list =
      detail === 'whole' && members.some(({ lines }) => lines.length > 0)
        ? bullets(members.map(withLines))
        : this.print(listOf(members.map(memberName), most))
    return count > OPEN_LIST.members ? details(`Which ${count}`, list) : list
  }

  diff(diff: Diff, rank: number, look: DiffLook): Piece {
    const summary = `${ICONS[actionOf(diff)]} ${inSummary(diffTitle(this.#plan, diff, look))}`
    const members = membersOf(this.#plan, diff)
    const print = ({ mark, text }: DiffLine): string =>
      inline(mark === '@' ? `@@ ${text} @@` : `${mark} ${text}`)
    const wrap = (lines: string[], detail: Detail): string => {
      const sources = detail === 'whole' ? Infinity : ABRIDGED.sources
      const context = this.print(describe.diffContext(this.#plan, diff, sources))
      const parts = [
        context && `<sub>${context}</sub>`,
        lines.length > 0 && fenced(lines.join('\n'), 'diff'),
        this.#members(diff, members, detail),
      ]
      return `${details(summary, parts.filter(Boolean).join('\n\n'), look.isOpen)}\n`
    }
    const lines = linesOf(diff.blocks).map(print)
    const hidden = lines.length - ABRIDGED.lines
    const firstLines = [
      ...lines.slice(0, ABRIDGED.lines).map((line) => shortened(line, ABRIDGED.width)),
      ...(hidden > 0 ? [`  … ${plural(hidden, 'more line')} in the full report`] : []),
    ]
    const named = wrap(lines, 'named')
    // Among equals, short diffs first: they fit many to a dashboard.
    const byLength = named.length / (named.length + 1e6)
    return {
      forms: [
        { rank: rank + byLength, text: wrap(firstLines, 'abridged') },
        { rank: Math.max(rank, RANKS.wholeDiffs) + byLength, text: named },
        { rank: RANKS.everyLine + byLength, text: wrap(lines, 'whole') },
      ],
      // A loss is told by its own piece, whatever becomes of its diff.
      tells: changesOf(diff).filter((change) => !isOwn(change) || !isDangerous(change)),
    }
  }
}

import { groupBy } from '../../lib/collections.ts'
import type { Change, Plan } from '../../plan/plan.ts'
import { linesOf } from '../blocks.ts'
import * as describe from '../describe.ts'
import { actionOf, diffTitle, membersOf } from '../diff-title.ts'
import { changesOf, type Diff } from '../fold-diffs.ts'
import type { RepeatedFinding } from '../fold-findings.ts'
import { type Loss, losesData } from '../fold-losses.ts'
import type { ProblemGroup } from '../groups.ts'
import type { Phrase } from '../phrase.ts'
import type { Column } from '../tables.ts'
import type { VersionRow } from '../version-bumps.ts'
import type { ChangeIndex } from './change-index.ts'
import { details, diffBlock, escapeHtml, list, type PhrasePrinter, small } from './markup.ts'

// Longer lists start collapsed, so that they do not push the next item off the screen.
const OPEN_LIST = { repeats: 3, members: 12 }

/** The findings, losses and diffs of the page. */
export class HtmlItems {
  readonly #plan: Plan
  readonly #index: ChangeIndex
  readonly print: PhrasePrinter

  constructor(plan: Plan, index: ChangeIndex, print: PhrasePrinter) {
    this.#plan = plan
    this.#index = index
    this.print = print
  }

  /** One object, in all the clusters of these changes, with a link to its own view. */
  #member(changes: Change[], traits: Phrase, lines: Phrase = []): string {
    const change = changes[0] as Change
    const name = this.#index.link(change, this.print([{ name: change.id }]))
    const content = `${name}${this.print(traits)} ${small(this.print(lines))}`
    return `<li ${this.#index.tells(changes)}>${content}</li>`
  }

  /** The line below a title. It links to the objects that no list names. */
  #context(phrase: Phrase, unlisted: Change[]): string {
    const links = [...groupBy(unlisted, ({ id }) => id)].map(([id, [change]], _, all) =>
      this.#index.link(
        change as Change,
        all.length > 1 ? `All of ${this.print([{ name: id }])}` : 'All of this object',
      ),
    )
    return small([this.print(phrase), ...links].filter(Boolean).join(' · '))
  }

  /** A line that filters and the search can hide. */
  note(phrase: Phrase, clusters: readonly string[] = []): string {
    return `<li class="note" ${this.#index.note(clusters)}>${this.print(phrase)}</li>`
  }

  finding(finding: RepeatedFinding, look: string): string {
    const { first, others } = finding
    const subject = describe.leadOf(first.problem)
    const about = ({ clusters, problems }: ProblemGroup): string =>
      this.#index.note(clusters, problems)
    const message = ({ problem }: ProblemGroup): string => escapeHtml(describe.messageOf(problem))
    // A repeat shows its own message where a filter hides the first.
    const repeats = others.map((other) => {
      const place = this.print(describe.repeatPhrase(this.#plan, other))
      return `<li ${about(other)}>${place} <span class="alone">${message(other)}</span></li>`
    })
    const isOpen = others.length <= OPEN_LIST.repeats
    return [
      `<div class="finding is-${look}" data-code="${escapeHtml(first.problem.code)}">`,
      `<div ${about(first)}>`,
      subject ? `<b>${this.print([{ name: subject }])}</b>: ` : '',
      message(first),
      small(this.print(describe.findingContext(this.#plan, first))),
      '</div>',
      others.length > 0 ? details(describe.likewise(finding), list(repeats), isOpen) : '',
      '</div>',
    ].join('')
  }

  loss(loss: Loss): string {
    const byId = groupBy(loss.changes, ({ id }) => id)
    const members = loss.others.map((change) =>
      this.#member(
        byId.get(change.id) ?? [],
        losesData(change) ? [' ', ...describe.DATA_LOSS] : [],
      ),
    )
    return [
      `<details open class="item is-deleted" ${this.#index.tells(loss.changes)}>`,
      `<summary>${this.print(describe.lossTitle(this.#plan, loss))}</summary>`,
      this.#context(describe.lossContext(this.#plan, loss), loss.root ? [loss.root] : []),
      list(members),
      '</details>',
    ].join('')
  }

  diff(diff: Diff, isOpen: boolean): string {
    const changes = changesOf(diff)
    const members = membersOf(this.#plan, diff).map(({ group, traits, lines }) =>
      this.#member(group.changes, traits, lines),
    )
    return [
      `<details${isOpen ? ' open' : ''} class="item is-${actionOf(diff)}"`,
      ` ${this.#index.tells(changes)}>`,
      `<summary>${this.print(diffTitle(this.#plan, diff, { isOpen }))}</summary>`,
      diffBlock(linesOf(diff.blocks)),
      this.#context(describe.diffContext(this.#plan, diff), members.length > 0 ? [] : changes),
      members.length > OPEN_LIST.members ? details('Which objects', list(members)) : list(members),
      '</details>',
    ].join('')
  }

  versions(columns: Column[], versions: readonly VersionRow[]): string[] {
    const rows = versions.map(({ changes }, index) => {
      const cells = columns.map(({ cells }) => `<td>${this.print(cells[index] ?? [])} </td>`)
      return `<tr ${this.#index.tells(changes)}>${cells.join('')}</tr>`
    })
    const header = columns.map(({ title }) => `<th scope="col">${title}</th>`).join('')
    const table = `<div class="table"><table><tr>${header}</tr>${rows.join('\n')}</table></div>`
    return rows.length > 0 ? [table] : []
  }
}

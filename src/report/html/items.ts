import { groupBy } from '../../lib/collections.ts'
import type { Change, Plan } from '../../plan/plan.ts'
import { linesOf } from '../blocks.ts'
import * as describe from '../describe.ts'
import type { DiffLine } from '../diff-lines.ts'
import { actionOf, diffTitle, memberPhrases, needsMemberList } from '../diff-title.ts'
import type { Diff } from '../fold-diffs.ts'
import type { RepeatedFinding } from '../fold-findings.ts'
import { type Loss, losesData } from '../fold-losses.ts'
import { type LinkOptions, urlOf } from '../links.ts'
import { locationText, type Phrase, type Printer, printPhrase } from '../phrase.ts'
import type { Column } from '../tables.ts'
import { escapeHtml, htmlPrinter, link } from './markup.ts'
import type { Locate } from './owner-tree.ts'

const LINE_TAGS: Record<DiffLine['mark'], string> = {
  '@': 'b',
  '+': 'ins',
  '-': 'del',
  '!': 'mark',
  ' ': 'span',
}
// Longer lists start collapsed, so that they do not push the next item off the screen.
const OPEN_LIST = { repeats: 3, members: 12 }

function diffLine({ mark, text }: DiffLine): string {
  return `<${LINE_TAGS[mark]}>${escapeHtml(mark === '@' ? text : `${mark} ${text}`)}</${LINE_TAGS[mark]}>`
}

/** The findings, losses and diffs of the page. It remembers which item tells of each change, for the tree's links. */
export class HtmlItems {
  readonly #plan: Plan
  readonly #links: LinkOptions
  readonly #printer: Printer
  readonly #numbers: Map<Change, number>
  readonly #homes = new Map<Change, string>()
  #count = 0

  constructor(plan: Plan, links: LinkOptions) {
    this.#plan = plan
    this.#links = links
    this.#printer = htmlPrinter(plan, links)
    this.#numbers = new Map(plan.changes.map((change, index) => [change, index]))
  }

  /** The changes that have an item. A generated object that another replaces has none. */
  get changes(): Change[] {
    return this.#plan.changes.filter((change) => this.#homes.has(change))
  }

  readonly locate: Locate = (change) => ({
    number: this.#numbers.get(change) ?? 0,
    item: this.#homes.get(change) ?? '',
  })

  print(phrase: Phrase): string {
    return printPhrase(phrase, this.#printer)
  }

  #small(phrase: Phrase): string {
    return phrase.length > 0 ? `<small>${this.print(phrase)}</small>` : ''
  }

  #standsFor(changes: Change[]): string {
    return `data-changes="${changes.map((change) => this.#numbers.get(change)).join(' ')}"`
  }

  #list(members: { changes: Change[]; phrase: Phrase }[]): string {
    const entries = members.map(({ changes, phrase }) => {
      const source = changes[0]?.source
      const url = source && urlOf(source, this.#plan, this.#links)
      const label = url ? link(url, this.print(phrase)) : this.print(phrase)
      return `<li ${this.#standsFor(changes)} title="${escapeHtml(source ? locationText(source) : '')}">${label}</li>`
    })
    return entries.length > 0 ? `<ul>${entries.join('')}</ul>` : ''
  }

  #newItem(homeOf: Change[]): string {
    const id = `item-${this.#count++}`
    for (const change of homeOf) if (!this.#homes.has(change)) this.#homes.set(change, id)
    return id
  }

  finding(finding: RepeatedFinding, look: string): string {
    const { first, others } = finding
    const subject = describe.leadOf(first.problem)
    const clusters = JSON.stringify([
      ...new Set([first, ...others].flatMap((group) => group.clusters)),
    ])
    const repeats = others.map(
      (other) => `<li>${this.print(describe.repeatPhrase(this.#plan, other))}</li>`,
    )
    const open = others.length > OPEN_LIST.repeats ? '' : ' open'
    return [
      `<div class="finding is-${look}" data-clusters="${escapeHtml(clusters)}"><div>`,
      subject ? `<b>${this.print([{ name: subject }])}</b>: ` : '',
      escapeHtml(describe.messageOf(first.problem)),
      this.#small(describe.findingContext(this.#plan, first)),
      '</div>',
      others.length > 0
        ? `<details${open}><summary>${describe.likewise(finding)}</summary><ul>${repeats.join('')}</ul></details>`
        : '',
      '</div>',
    ].join('')
  }

  loss(loss: Loss): string {
    const byId = groupBy(loss.changes, ({ id }) => id)
    const members = loss.others.map((change) => ({
      changes: byId.get(change.id) ?? [],
      phrase: [{ name: change.id }, ...(losesData(change) ? [' ', ...describe.DATA_LOSS] : [])],
    }))
    return [
      `<details open id="${this.#newItem(loss.changes)}" class="item is-deleted" ${this.#standsFor(loss.changes)}>`,
      `<summary>${this.print(describe.lossTitle(this.#plan, loss))}</summary>`,
      this.#small(describe.lossContext(loss)),
      this.#list(members),
      '</details>',
    ].join('')
  }

  diff(diff: Diff, isOpen: boolean): string {
    const { members, noted, blocks } = diff
    const id = this.#newItem(noted.flatMap(({ changes }) => changes))
    const standsFor = this.#standsFor(members.flatMap(({ changes }) => changes))
    const phrases = needsMemberList(diff) ? memberPhrases(this.#plan, diff) : []
    const list = this.#list(
      phrases.map((phrase, index) => ({ phrase, changes: members[index]?.changes ?? [] })),
    )
    const lines = linesOf(blocks).map(diffLine)
    return [
      `<details${isOpen ? ' open' : ''} id="${id}" class="item is-${actionOf(diff)}" ${standsFor}>`,
      `<summary>${this.print(diffTitle(this.#plan, diff, { isOpen }))}</summary>`,
      lines.length > 0 ? `<pre>${lines.join('')}</pre>` : '',
      this.#small(describe.diffContext(diff)),
      phrases.length > OPEN_LIST.members
        ? `<details><summary>Which objects</summary>${list}</details>`
        : list,
      '</details>',
    ].join('')
  }

  table(columns: Column[]): string[] {
    const row = (cells: string[]): string => `<tr>${cells.join('')}</tr>`
    const rows = (columns[0]?.cells ?? []).map((_, index) =>
      row(columns.map(({ cells }) => `<td>${this.print(cells[index] ?? [])}</td>`)),
    )
    const header = row(columns.map(({ title }) => `<th scope="col">${title}</th>`))
    return rows.length > 0 ? [`<table>${header}${rows.join('\n')}</table>`] : []
  }
}

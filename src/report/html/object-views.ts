import { groupBy } from '../../lib/collections.ts'
import type { Change, Plan, Problem } from '../../plan/plan.ts'
import { isOwn } from '../../plan/verdict.ts'
import { blocksOf, linesOf } from '../blocks.ts'
import { type ChangeGroup, groupChanges } from '../groups.ts'
import { linesPhrase, responsibleLines } from '../lines.ts'
import { ownersOf } from '../objects.ts'
import { joined, type Phrase } from '../phrase.ts'
import { notePart, notesOn } from '../wording.ts'
import type { ChangeIndex } from './change-index.ts'
import { diffBlock, escapeHtml, list, type PhrasePrinter, small } from './markup.ts'

function titleOf(change: Change): Phrase {
  const { id, action, replaces, chart } = change
  return joined([
    [{ name: id }, ` ${action}`],
    replaces ? ['replaces ', { name: replaces }, ', which is deleted'] : [],
    chart ? ['chart or artifact ', { name: chart }] : [],
    isOwn(change) ? [] : ['existing drift'],
    ...notesOn(change).map((note) => [notePart(note)]),
  ])
}

function linesOfObject(change: Change): Phrase {
  const { source } = change
  const responsible = responsibleLines(change)
  const isNamed = responsible.some(({ file }) => file === source?.file)
  return joined([linesPhrase(responsible), source && !isNamed ? ['declared at ', { source }] : []])
}

/**
 * One view for each object, with all its fields. The clusters that get the same change share a
 * view. Each change has an anchor in its view, which holds the facts that the script filters by.
 */
export function objectViews(plan: Plan, index: ChangeIndex, print: PhrasePrinter): string[] {
  const findings = groupBy(
    [...plan.errors, ...plan.unchecked, ...plan.warnings],
    (problem) => index.at(problem)[0],
  )

  const anchor = (change: Change, place: number): string => {
    const { action, cluster, risks } = change
    const facts = {
      number: index.number(change),
      place,
      action,
      cluster,
      risks: JSON.stringify(risks),
    }
    const attributes = Object.entries(facts).map(
      ([name, value]) => `data-${name}="${escapeHtml(String(value))}"`,
    )
    return `<a id="${index.address(change)}" ${attributes.join(' ')}></a>`
  }
  const placeOf = (change: Change): string => {
    const names = [change.cluster, ...ownersOf(change)].map((name): Phrase => [{ name }])
    const destination: Phrase = change.destination ? [' on ', { name: change.destination }] : []
    const finding = ({ message, code }: Problem): string =>
      `<p>${print([{ message }, ' ', { code }])}</p>`
    return [
      `<li>${print([...joined(names, ' › '), ...destination])} `,
      small(print(linesOfObject(change))),
      ...(findings.get(change) ?? []).map(finding),
      '</li>',
    ].join('')
  }
  const view = ({ change, changes }: ChangeGroup): string => {
    const anchors = changes.flatMap((each, place) =>
      index.withPredecessor(each).map((told) => anchor(told, place)),
    )
    return [
      `<article class="object">${anchors.join('')}`,
      '<a href="#plan">← The whole plan</a>',
      `<h2>${print(titleOf(change))}</h2>`,
      list(changes.map(placeOf)),
      diffBlock(linesOf(blocksOf(change))),
      '</article>',
    ].join('')
  }
  return groupChanges(plan.changes).map(view)
}

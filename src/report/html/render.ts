import { createHash } from 'node:crypto'
import type { Fate } from '../../plan/codes.ts'
import type { Change, Plan, Problem } from '../../plan/plan.ts'
import {
  existingFaultsTitle,
  randomValuesTitle,
  unknownFilesPhrase,
  untouchedPhrases,
} from '../describe.ts'
import { foldFindings, type RepeatedFinding } from '../fold-findings.ts'
import { ACTIONS } from '../headline.ts'
import { asInput, lastLine, revisionsOf } from '../last-line.ts'
import type { LinkOptions } from '../links.ts'
import { type Outline, outlineOf } from '../outline.ts'
import { joined, type Phrase, plainText } from '../phrase.ts'
import { versionTable } from '../tables.ts'
import { STATE_ICONS, verificationProblem, verificationsByCluster } from '../verification.ts'
import * as wording from '../wording.ts'
import { HtmlItems } from './items.ts'
import { escapeHtml } from './markup.ts'
import { ownerTree } from './owner-tree.ts'
import { SCRIPT } from './script.ts'
import { STYLE } from './style.ts'

// With more diffs than this, they start collapsed.
const OPEN_DIFFS = 10

const FATE_NAMES: Record<Fate, string> = {
  planned: 'is planned',
  'no-effect': 'is read, and changes nothing',
  unread: 'is read by nothing',
  unknown: 'may be read by something that could not be planned',
}

function section(title: string, parts: string[]): string {
  return parts.length > 0 ? `<section><h2>${title}</h2>\n${parts.join('\n')}</section>` : ''
}

function sections(plan: Plan, outline: Outline, items: HtmlItems): string[] {
  const findings = (list: RepeatedFinding[], look: string): string[] =>
    list.map((each) => items.finding(each, look))
  const collapsed = (title: Phrase, parts: string[]): string[] =>
    parts.length > 0
      ? [`<details><summary>${items.print(title)}</summary>${parts.join('\n')}</details>`]
      : []
  const standing = (title: Phrase, problems: Problem[]): string[] =>
    collapsed(title, findings(foldFindings(problems), 'standing'))
  const paragraph = (isWanted: boolean, phrase: Phrase): string[] =>
    isWanted ? [`<p>${items.print(phrase)}</p>`] : []
  const line = (phrase: Phrase): string => `<div>${items.print(phrase)}</div>`
  const { unknownFiles, losses, diffs, existingFaults, randomValues } = outline
  const versions = versionTable(plan, outline.versions)
  const untouched = untouchedPhrases(plan).map(line)
  const files = plan.files.map(({ path, fate }) => line([{ name: path }, ` ${FATE_NAMES[fate]}`]))
  const verified = verificationsByCluster(plan.verification ?? []).map((cluster) => {
    const problems = cluster.problems.map(
      (each) => `<li>${items.print(verificationProblem(each))}</li>`,
    )
    return `${line([`${STATE_ICONS[cluster.state]} `, ...cluster.line])}<ul>${problems.join('')}</ul>`
  })
  return [
    section('After the merge', verified),
    section('❌ Errors', findings(outline.errors, 'errors')),
    section('❔ Unchecked', [
      ...findings(outline.unchecked, 'unchecked'),
      ...paragraph(unknownFiles.length > 0, unknownFilesPhrase(unknownFiles)),
    ]),
    section('🔴 Destructive changes', [
      ...losses.map((loss) => items.loss(loss)),
      ...paragraph(
        losses.some(({ changes }) => changes[0]?.race),
        [wording.RACE_EXPLAINED],
      ),
    ]),
    section('⚠️ Warnings', findings(outline.warnings, 'warnings')),
    section(items.print(versions.title), items.table(versions.columns)),
    section('Diffs', [
      ...paragraph(diffs.length > 0 && plan.changes.some(({ blocked }) => blocked), [
        wording.BLOCKED_EXPLAINED,
      ]),
      ...diffs.map((diff) => items.diff(diff, diffs.length <= OPEN_DIFFS)),
    ]),
    section(
      outline.isDriftReport ? wording.DRIFT_TITLE : 'Existing drift, not caused by this change',
      outline.existingDrift.map((diff) => items.diff(diff, false)),
    ),
    section('Also', [
      ...standing(existingFaultsTitle(existingFaults), existingFaults),
      ...standing(randomValuesTitle(randomValues), randomValues),
      ...collapsed(['Changed in Git, and left alone by Flux'], untouched),
      ...collapsed(['What becomes of each changed file'], files),
    ]),
  ]
}

function select(
  name: string,
  values: readonly string[],
  labelOf: (value: string) => string = String,
): string {
  const options = [...new Set(values)].map(
    (value) => `<option value="${escapeHtml(value)}">${escapeHtml(labelOf(value))}</option>`,
  )
  return `<select name="${name}" aria-label="Filter by ${name}"${options.length > 0 ? '' : ' disabled'}><option value="">Any ${name}</option>${options.join('')}</select>`
}

function filters(plan: Plan, changes: Change[]): string {
  const risks = changes.flatMap((change) => change.risks)
  const clusters = [...changes, ...plan.errors, ...plan.unchecked, ...plan.warnings].flatMap(
    ({ cluster }) => cluster ?? [],
  )
  return `<form role="search" hidden>
<input type="search" name="search" aria-label="Search" placeholder="Search names, files and diffs ( / )">
${select('action', ACTIONS)}${select('risk', risks, wording.riskName)}${select('cluster', clusters)}
<button type="button" name="expand">Open or close all</button><output name="count"></output>
</form>`
}

/** Only the page's own style and script may run, and nothing may be fetched. */
function securityPolicy(): string {
  const hashOf = (text: string): string =>
    `'sha256-${createHash('sha256').update(text).digest('base64')}'`
  return `default-src 'none'; img-src data:; style-src ${hashOf(STYLE)}; script-src ${hashOf(SCRIPT)}; base-uri 'none'; form-action 'none'`
}

/** One page that needs nothing else, for plans that are too large for a comment. */
export function renderHtml(plan: Plan, links: LinkOptions = {}): string {
  const outline = outlineOf(plan)
  const items = new HtmlItems(plan, links)
  const main = sections(plan, outline, items).filter(Boolean).join('\n')
  const { changes } = items
  const about = joined([...outline.notes, lastLine(plan, asInput, revisionsOf(plan))], ' ')
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${securityPolicy()}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Flux plan: ${escapeHtml(plainText(outline.heading.phrase))}</title>
<style>${STYLE}</style>
</head>
<body>
<header>
<h1>${outline.heading.icon} Flux plan: ${items.print(outline.heading.phrase)}</h1>
<p>${items.print(about)}</p>
</header>
${filters(plan, changes)}
<a class="skip" href="#plan">Skip the tree of owners</a>
<div class="columns">
<nav aria-label="Owners"${changes.length > 0 ? '' : ' hidden'}><h2>Owners</h2>${ownerTree(changes, items.locate)}</nav>
<main id="plan" tabindex="-1">
${main}
<p id="nothing" hidden>Nothing matches. <kbd>Esc</kbd> clears the search and the filters.</p>
</main>
</div>
<script>${SCRIPT}</script>
</body>
</html>
`
}

import { createHash } from 'node:crypto'
import type { Plan } from '../../plan/plan.ts'
import { ACTIONS } from '../headline.ts'
import { asInput, lastLine, revisionsOf } from '../last-line.ts'
import type { LinkOptions } from '../links.ts'
import { outlineOf } from '../outline.ts'
import { plainText } from '../phrase.ts'
import { clustersAmong, riskName } from '../wording.ts'
import { ChangeIndex } from './change-index.ts'
import { HtmlItems } from './items.ts'
import { escapeHtml, htmlPrinter } from './markup.ts'
import { objectViews } from './object-views.ts'
import { ownerTree } from './owner-tree.ts'
import { SCRIPT } from './script.ts'
import { type PageSection, pageSections } from './sections.ts'
import { STYLE } from './style.ts'

// A page with fewer sections needs no links to them.
const LINKED_SECTIONS = 4

const sectionHtml = ({ name, title, parts }: PageSection): string =>
  `<section id="${name.toLowerCase()}"><h2>${title}</h2>\n${parts.join('\n')}</section>`

function sectionLinks(sections: PageSection[]): string {
  const links = sections.map(({ name }) => `<a href="#${name.toLowerCase()}">${name}</a>`)
  return links.length >= LINKED_SECTIONS ? `<p>${links.join(' ')}</p>` : ''
}

function select(
  name: string,
  values: readonly string[],
  labelOf: (value: string) => string = String,
): string {
  const options = [...new Set(values)].map(
    (value) => `<option value="${escapeHtml(value)}">${escapeHtml(labelOf(value))}</option>`,
  )
  const attributes = `name="${name}" aria-label="Filter by ${name}"`
  const state = options.length > 0 ? '' : ' disabled'
  const any = `<option value="">Any ${name}</option>`
  return `<select ${attributes}${state}>${any}${options.join('')}</select>`
}

function filters(plan: Plan): string {
  const { changes, errors, unchecked, warnings, untouched, verification = [] } = plan
  const risks = changes.flatMap((change) => change.risks)
  const placed = [changes, errors, unchecked, warnings, untouched, verification].flat()
  const clusters = clustersAmong(placed).sort()
  return `<form role="search" hidden>
<input type="search" name="search" aria-label="Search"
  placeholder="Search names, files and diffs ( / )">
${select('action', ACTIONS)}${select('risk', risks, riskName)}${select('cluster', clusters)}
<button type="button" name="expand">Open or close all</button><output name="count"></output>
</form>`
}

/** Only the page's own style and script may run, and nothing may be fetched. */
function securityPolicy(): string {
  const hashOf = (text: string): string =>
    `'sha256-${createHash('sha256').update(text).digest('base64')}'`
  return [
    "default-src 'none'",
    'img-src data:',
    `style-src ${hashOf(STYLE)}`,
    `script-src ${hashOf(SCRIPT)}`,
    "base-uri 'none'",
    "form-action 'none'",
  ].join('; ')
}

/** One page that needs nothing else, for plans that are too large for a comment. */
export function renderHtml(plan: Plan, links: LinkOptions = {}): string {
  const outline = outlineOf(plan)
  const [index, print] = [new ChangeIndex(plan), htmlPrinter(plan, links)]
  const sections = pageSections(plan, outline, new HtmlItems(plan, index, print))
  const { changes } = plan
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
<h1>${outline.heading.icon} Flux plan: ${print(outline.heading.phrase)}</h1>
${outline.notes.map((note) => `<p>${print(note)}</p>`).join('')}${sectionLinks(sections)}
</header>
${filters(plan)}
<div class="columns">
<nav aria-label="Owners"${changes.length > 0 ? '' : ' hidden'}><h2>Owners</h2>
${ownerTree(changes, index)}</nav>
<main>
<div id="plan">
${sections.map(sectionHtml).join('\n')}
<p id="nothing" hidden>Nothing matches. <kbd>Esc</kbd> clears the search and the filters.</p>
</div>
${objectViews(plan, index, print).join('\n')}
</main>
</div>
<footer>${print(lastLine(plan, asInput, revisionsOf(plan)))}</footer>
<script>${SCRIPT}</script>
</body>
</html>
`
}

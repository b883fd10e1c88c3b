import type { Fate } from '../../plan/codes.ts'
import type { Plan, Problem } from '../../plan/plan.ts'
import * as describe from '../describe.ts'
import { foldFindings, type RepeatedFinding } from '../fold-findings.ts'
import type { Outline } from '../outline.ts'
import type { Phrase } from '../phrase.ts'
import { versionTable } from '../tables.ts'
import { STATE_ICONS, verificationProblem, verificationsByCluster } from '../verification.ts'
import { BLOCKED_EXPLAINED, DRIFT_TITLE, RACE_EXPLAINED } from '../wording.ts'
import type { HtmlItems } from './items.ts'
import { details, list } from './markup.ts'

export interface PageSection {
  /** The word for the section in the header's links, and in lower case its anchor. */
  name: string
  title: string
  parts: string[]
}

// With more diffs than this, they start collapsed.
const OPEN_DIFFS = 10

const FATE_NAMES: Record<Fate, string> = {
  planned: 'is planned',
  'no-effect': 'is read, and changes nothing',
  unread: 'is read by nothing',
  unknown: 'may be read by something that could not be planned',
}

const explained = (isWanted: boolean, sentence: string): string[] =>
  isWanted ? [`<p>${sentence}</p>`] : []

function verificationParts({ verification = [] }: Plan, items: HtmlItems): string[] {
  return verificationsByCluster(verification).map(({ cluster, state, line, problems }) => {
    const lines = problems.map((problem) => items.note(verificationProblem(problem), [cluster]))
    const title = items.note([`${STATE_ICONS[state]} `, ...line], [cluster])
    return `<div class="verified">${list([title, ...lines])}</div>`
  })
}

/** What the change does not bring about, on one collapsed line each. */
function backgroundParts(plan: Plan, outline: Outline, items: HtmlItems): string[] {
  const collapsed = (title: Phrase, html: string): string[] =>
    html ? [details(items.print(title), html)] : []
  const findings = (problems: Problem[]): string =>
    foldFindings(problems)
      .map((finding) => items.finding(finding, 'standing'))
      .join('\n')
  const { existingFaults, randomValues } = outline
  const untouched = describe.untouchedLines(plan).map((it) => items.note(it.phrase, it.clusters))
  const files = plan.files.map(({ path, fate }) =>
    items.note([{ name: path }, ` ${FATE_NAMES[fate]}`]),
  )
  return [
    ...collapsed(describe.existingFaultsTitle(existingFaults), findings(existingFaults)),
    ...collapsed(describe.randomValuesTitle(randomValues), findings(randomValues)),
    ...collapsed(['Changed in Git, and left alone by Flux'], list(untouched)),
    ...collapsed(['What becomes of each changed file'], list(files)),
  ]
}

/** From the top of the page to its end, in the order of the verdicts. */
export function pageSections(plan: Plan, outline: Outline, items: HtmlItems): PageSection[] {
  const { unknownFiles, losses, diffs, existingDrift, isDriftReport } = outline
  const findings = (found: RepeatedFinding[], look: string): string[] =>
    found.map((finding) => items.finding(finding, look))
  const versions = versionTable(plan, outline.versions)
  const hasRace = losses.some(({ changes }) => changes[0]?.race)
  const hasBlocked = diffs.length > 0 && plan.changes.some(({ blocked }) => blocked)
  const unknown = list([items.note(describe.unknownFilesPhrase(unknownFiles))])
  const opensDrift = isDriftReport && existingDrift.length <= OPEN_DIFFS
  const drift = {
    name: 'Drift',
    title: isDriftReport ? DRIFT_TITLE : 'Existing drift, not caused by this change',
    parts: existingDrift.map((diff) => items.diff(diff, opensDrift)),
  }
  const sections = [
    { name: 'Result', title: 'After the merge', parts: verificationParts(plan, items) },
    ...(isDriftReport ? [drift] : []),
    { name: 'Errors', title: '❌ Errors', parts: findings(outline.errors, 'errors') },
    {
      name: 'Destructive',
      title: '🔴 Destructive changes',
      parts: [...losses.map((loss) => items.loss(loss)), ...explained(hasRace, RACE_EXPLAINED)],
    },
    {
      name: 'Unchecked',
      title: '❔ Unchecked',
      parts: [
        ...findings(outline.unchecked, 'unchecked'),
        ...(unknownFiles.length > 0 ? [unknown] : []),
      ],
    },
    { name: 'Warnings', title: '⚠️ Warnings', parts: findings(outline.warnings, 'warnings') },
    {
      name: 'Versions',
      title: items.print(versions.title),
      parts: items.versions(versions.columns, outline.versions),
    },
    {
      name: 'Diffs',
      title: 'Diffs',
      parts: [
        ...explained(hasBlocked, BLOCKED_EXPLAINED),
        ...diffs.map((diff) => items.diff(diff, diffs.length <= OPEN_DIFFS)),
      ],
    },
    ...(isDriftReport ? [] : [drift]),
    { name: 'Also', title: 'Also', parts: backgroundParts(plan, outline, items) },
  ]
  return sections.filter(({ parts }) => parts.length > 0)
}

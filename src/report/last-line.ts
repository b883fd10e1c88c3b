import type { TargetName } from '../plan/codes.ts'
import { kindOf } from '../plan/ids.ts'
import type { Plan, ValidationSummary } from '../plan/plan.ts'
import { isOwn, plural } from '../plan/verdict.ts'
import { joined, namesOf, type Phrase } from './phrase.ts'

/** Spells an option as its reader would type it: as a flag, or as an input of the action. */
export type OptionSpelling = (name: string, value?: string) => string

export const asFlag: OptionSpelling = (name, value) => (value ? `--${name} ${value}` : `--${name}`)
export const asInput: OptionSpelling = (name, value) => (value ? `${name}: ${value}` : name)

const NAMED_KINDS = 3

const TARGET_NAMES: Record<TargetName, string> = {
  git: 'the base revision',
  cluster: 'the live cluster',
  sandbox: 'a sandbox API server',
  kind: 'a kind cluster',
}

function comparedWith({ clusters }: Plan): string {
  const planned = clusters.filter((cluster) => cluster.planned)
  const affected = planned.filter((cluster) => cluster.affected)
  const compared = affected.length > 0 ? affected : planned
  const targets = [...new Set(compared.map(({ target }) => TARGET_NAMES[target]))]
  return targets.length === 0 ? 'Nothing was compared' : `Compared with ${targets.join(' and ')}`
}

/** Whether something is created or altered that only an API server could have refused. */
function lacksValidation({ clusters, changes, validation, verification }: Plan): boolean {
  if (validation || verification) return false
  const onGit = new Set(clusters.filter(({ target }) => target === 'git').map(({ path }) => path))
  return changes.some(
    (change) => isOwn(change) && change.action !== 'deleted' && onGit.has(change.cluster),
  )
}

function validationNotes(validation: ValidationSummary, spell: OptionSpelling): Phrase[] {
  const { objects, notValidated, unavailable, policiesNotEvaluated: policies } = validation
  const withoutDefinition: Phrase = [
    `${plural(notValidated.length, 'object')} not validated, for lack of a definition of `,
    ...namesOf(notValidated.map(kindOf), NAMED_KINDS),
    ' (supply it with ',
    { name: spell('crds') },
    ' or ',
    { name: spell('schemas') },
    ')',
  ]
  const policyNoun = policies === 1 ? 'policy' : 'policies'
  return [
    objects > 0 ? [`${plural(objects, 'object')} validated by an API server`] : [],
    notValidated.length > 0 ? withoutDefinition : [],
    unavailable
      ? ['not validated by an API server: ', { message: unavailable.replace(/\.$/, '') }]
      : [],
    policies ? [`${policies} admission ${policyNoun} not evaluated`] : [],
  ]
}

function fleetNote({ fleet }: Plan): Phrase {
  if (!fleet) return []
  const commit: Phrase = fleet.commit ? [' at ', { name: fleet.commit.slice(0, 7) }] : []
  return ['planned through the fleet ', { name: fleet.name }, ...commit]
}

function figures({ stats, untouched, changes, files, clusters, helm }: Plan): Phrase[] {
  const masked = changes.flatMap((change) => change.fields).filter((field) => field.masked).length
  const idle = files.filter(({ fate }) => fate === 'no-effect' || fate === 'unread').length
  const hidden = stats.hiddenFindings ?? 0
  const affected = clusters.filter((cluster) => cluster.affected && cluster.planned).length
  const counts: [number, string][] = [
    [masked, `${plural(masked, 'secret field')} masked`],
    [stats.ignoredFields, `${plural(stats.ignoredFields, 'field')} hidden by ignore rules`],
    [hidden, `${plural(hidden, 'finding')} hidden by rules`],
    [stats.noiseFields, `${plural(stats.noiseFields, 'random or chart-version field')} hidden`],
    [untouched.length, `${plural(untouched.length, 'object')} left alone`],
    [idle, `${plural(idle, 'changed file')} without effect`],
    [clusters.length - 1, `${affected} of ${plural(clusters.length, 'cluster')} affected`],
    [
      stats.kustomizations,
      `${stats.affected} of ${plural(stats.kustomizations, 'Kustomization')} affected`,
    ],
  ]
  const notes = counts.filter(([count]) => count > 0).map(([, text]) => [text])
  return helm === false ? [['charts not rendered'], ...notes] : notes
}

export function revisionsOf({ base, head, pullRequestHead, uncommitted }: Plan): Phrase {
  if (!head) return []
  const edits = uncommitted ? ' with uncommitted edits' : ''
  return [
    { name: (pullRequestHead ?? head).slice(0, 7) },
    `${edits} against `,
    { name: base.slice(0, 7) },
  ]
}

/** What was compared with what, what was validated, and what the report leaves out. */
export function lastLine(plan: Plan, spell: OptionSpelling, revisions: Phrase = []): Phrase {
  const advice: Phrase = lacksValidation(plan)
    ? [', not validated by an API server (', { name: spell('validate', 'sandbox') }, ' does that)']
    : []
  return joined([
    [comparedWith(plan), ...advice],
    ...(plan.validation ? validationNotes(plan.validation, spell) : []),
    revisions,
    fleetNote(plan),
    ...figures(plan),
  ])
}

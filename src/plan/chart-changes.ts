// What a new version of a chart may not do without a review, beside bringing a risk or a finding.
import { isEqual, type Json, scalarsOf } from '../manifest/json.ts'
import { ownFields, valuesUnder } from './bumps.ts'
import { kindOf } from './ids.ts'
import type { Change, FieldChange, PlanValue } from './plan.ts'

interface FieldRule {
  kind: RegExp
  path: RegExp
  /** Without this, any change at the path counts. */
  holds?(field: FieldChange): boolean
  why: string
}

const WEBHOOK = /^(Validating|Mutating)WebhookConfiguration$/
const DEFINITION = /^CustomResourceDefinition$/
const NO_DEFINITION = /^(?!CustomResourceDefinition$)/

const isRemoved = ({ after }: FieldChange): boolean => after === undefined
const lacksSome = (some: PlanValue | undefined, all: PlanValue | undefined): boolean =>
  scalarsOf(all).some((item) => !scalarsOf(some).includes(item))
/** A schema's keyword with its own meaning, and not a property that happens to have its name. */
const keyword = (name: string): RegExp => new RegExp(`(?<!\\.properties)\\.${name}$`)

const RULES: readonly FieldRule[] = [
  {
    kind: NO_DEFINITION,
    path: /^spec\b.*\.(volumes|volumeMounts|volumeClaimTemplates)(\[|$)/,
    why: 'changes the volumes of a workload',
  },
  {
    kind: NO_DEFINITION,
    path: /^spec\b.*\.serviceAccount(Name)?$/,
    why: 'changes the service account of a workload',
  },
  {
    kind: /^Service$/,
    path: /^spec\.(ports|selector)\b/,
    why: 'changes the ports or the selector of a Service',
  },
  { kind: WEBHOOK, path: /^webhooks\b/, why: 'changes a webhook' },
  { kind: DEFINITION, path: /^spec\.conversion\b/, why: 'changes a webhook' },
  { kind: /^/, path: /^metadata\.annotations\["helm\.sh\/hook"\]$/, why: 'changes a hook' },
  {
    kind: DEFINITION,
    path: /(^spec\.versions\[[^\]]+\]|\.properties(\.[\w-]+|\["[^"]*"\])?|\.x-kubernetes-preserve-unknown-fields)$/,
    holds: isRemoved,
    why: 'takes a field or a version out of a definition',
  },
  {
    kind: DEFINITION,
    path: /^spec\.versions\[[^\]]+\]\.served$/,
    holds: ({ after }) => after === false,
    why: 'stops serving a version of a definition',
  },
  {
    kind: DEFINITION,
    path: keyword('enum'),
    holds: ({ before, after }) => after !== undefined && lacksSome(after, before),
    why: 'takes an allowed value out of a definition',
  },
  {
    kind: DEFINITION,
    path: keyword('type'),
    holds: ({ path, before, after }) =>
      path.includes('.schema.') && before !== undefined && after !== undefined,
    why: 'changes the type of a field in a definition',
  },
  {
    kind: DEFINITION,
    path: keyword('required'),
    holds: ({ before, after }) => lacksSome(before, after),
    why: 'makes a definition require a new field',
  },
]

/** A container that the chart renames or replaces shows as one removed and one added. */
function fieldWithOtherMounts(fields: readonly FieldChange[]): FieldChange | undefined {
  const containers = fields.filter(({ path }) => /[cC]ontainers\[name=[^\]]+\]$/.test(path))
  const mountsOn = (side: 'before' | 'after'): Json[] =>
    containers.flatMap((field) => valuesUnder(field[side], 'volumeMounts')).flat()
  const kept = mountsOn('after')
  const losesMount = mountsOn('before').some((mount) => !kept.some((each) => isEqual(each, mount)))
  return losesMount ? containers.find(isRemoved) : undefined
}

function whyNewObjectMatters({ id, hook }: Change): string | undefined {
  if (hook) return 'brings a new hook'
  if (/^(Cron)?Job$/.test(kindOf(id))) return 'brings a new Job'
  return WEBHOOK.test(kindOf(id)) ? 'brings a new webhook' : undefined
}

/** What a new chart does to an object that needs a review, as a clause about the chart. */
export function chartChangeToReview(change: Change): { path?: string; why: string } | undefined {
  const isNew = change.action === 'created' && change.replaces === undefined
  const ofNewObject = isNew ? whyNewObjectMatters(change) : undefined
  if (ofNewObject) return { why: ofNewObject }
  const fields = ownFields(change)
  for (const { path, holds = () => true, why } of RULES.filter(({ kind }) =>
    kind.test(kindOf(change.id)),
  )) {
    const field = fields.find((each) => path.test(each.path) && holds(each))
    if (field) return { path: field.path, why }
  }
  const remounted = fieldWithOtherMounts(fields)
  return remounted && { path: remounted.path, why: 'changes the volumes of a workload' }
}

import { valueAtPath } from '../manifest/field-path.ts'
import type { Json } from '../manifest/json.ts'
import { isCrd } from '../manifest/object.ts'
import { asExistingFault, warning } from '../plan/finding.ts'
import { notValidated, withCaveat } from '../targets/dry-run/caveats.ts'
import { changesImmutableField, judgeByGit } from '../targets/git.ts'
import {
  type ApplyResult,
  isRefused,
  mayHaveExpired,
  type ObjectFinding,
} from '../targets/target.ts'
import {
  asGuess,
  type Circumstances,
  doubtAboutRefusal,
  doubtByMutator,
  fieldMeant,
  guessed,
} from './certainty.ts'
import type { Examined } from './examine.ts'
import { declaredPodOf, templatePointer } from './pods.ts'

/** A policy whose parameters the throwaway cluster cannot read says nothing of the object. */
const POLICY_NOT_READY = /failed to configure (policy|binding)/

const findingsIn = (verdicts: readonly (ApplyResult | undefined)[]): ObjectFinding[] =>
  verdicts.flatMap((verdict) => verdict?.findings ?? [])

/** What a finding holds against the head, and no finding holds against the base. */
function newObjections(finding: ObjectFinding, ofBase: readonly ObjectFinding[]): string[] {
  const textsOf = ({ objections, message }: ObjectFinding) => objections ?? [message]
  const known = ofBase.filter(({ code }) => code !== 'immutable-field').flatMap(textsOf)
  return textsOf(finding).filter((text) => !known.includes(text))
}

function weighed(
  finding: ObjectFinding,
  { ofBase }: Examined,
  circumstances: Circumstances,
  isTarget: boolean,
): ObjectFinding[] {
  const { state, question } = circumstances
  if (finding.level === 'unchecked') return isTarget ? [finding] : []
  if (finding.code === 'immutable-field' && mayHaveExpired(question)) return []
  if (POLICY_NOT_READY.test(finding.message)) return []

  const objections = newObjections(finding, findingsIn(ofBase))
  // The base presumably runs in the real cluster, which may differ from the throwaway one.
  const isUntouched = !question.isEdited && !question.hasNewRules
  const isStanding = !state.workspace.all && (isUntouched || objections.length === 0)
  if (finding.level === 'warnings') return isStanding && (isUntouched || !isTarget) ? [] : [finding]

  const meant = finding.message.includes('not declared') && fieldMeant(circumstances)
  const refusal = meant ? { ...finding, remedy: `Did you mean ${meant}?` } : finding
  const relevant = objections.length > 0 ? objections : (finding.objections ?? [finding.message])
  const doubt = doubtAboutRefusal(relevant, circumstances)
  if (doubt) return isStanding ? [] : [asGuess(refusal, doubt)]
  if (!isStanding || (isTarget && !isUntouched)) return [refusal]
  return isTarget || question.isEdited ? [asExistingFault(refusal)] : []
}

function podFindings({ pod }: Examined, { state, question }: Circumstances): ObjectFinding[] {
  const { object } = question.head
  const ofBase = state.workspace.all ? [] : findingsIn([pod?.ofBase])
  return findingsIn([pod?.verdict]).flatMap((finding) => {
    const isRefusal = finding.level === 'errors' && !POLICY_NOT_READY.test(finding.message)
    if (!isRefusal || newObjections(finding, ofBase).length === 0) return []
    const reason = (finding.objections ?? [finding.message])
      .join('; ')
      .replace(/^pods "[^"]*" is forbidden: /, '')
    const message = `Flux applies it, but the API server refuses its pods, so no new pod starts: ${reason.replace(/\.$/, '')}.`
    const template = templatePointer(object) ?? []
    const field = [...template, ...(finding.path ?? ['spec'])]
    const path = valueAtPath(object, field) === undefined ? template : field
    const doubt = doubtByMutator(state, declaredPodOf(question.head) ?? question.head)
    return [{ ...warning('pods-refused', doubt ? guessed(message, doubt) : message), path }]
  })
}

function creationFindings({ ofCreation }: Examined): ObjectFinding[] {
  return findingsIn([ofCreation]).flatMap(({ code, objections = [], path }) => {
    if (code !== 'dry-run-rejected' || objections.some((text) => text.includes(' is forbidden: ')))
      return []
    const message = `Its new definition refuses it: ${objections.join('; ')}. Kubernetes lets the existing object keep that value, but Flux could not create it again.`
    return [{ ...warning(code, message), path }]
  })
}

/** Git's own table of immutable fields is not complete, and a recreation must not pass unseen. */
function recreationFindings({ verdict }: Examined, { question }: Circumstances): ObjectFinding[] {
  if (!verdict.recreates || changesImmutableField(question)) return []
  const message =
    'The API server refuses to update it, so force makes Flux delete it and create it again.'
  return [warning('likely-immutable', message)]
}

/** An immutable field changes to or from a stand-in, which the real value may equal. */
function restsOnStandIn({ verdict }: Examined, { state, question }: Circumstances): boolean {
  const isImmutable =
    verdict.recreates || verdict.findings?.some(({ code }) => code === 'immutable-field')
  const isUnknown = (value: Json | undefined): boolean =>
    state.workspace.vault
      .entriesIn(value)
      .some((hidden) => hidden.template && hidden.value === undefined)
  const fields = isImmutable ? judgeByGit(question).fields : undefined
  return fields?.some(({ before, after }) => isUnknown(before) !== isUnknown(after)) ?? false
}

/** The server's verdict, corrected for what seeding could not or would not reproduce. */
function comparison({ verdict, wasSeeded }: Examined, { question }: Circumstances): ApplyResult {
  const { base, head, isEdited } = question
  const byGit = judgeByGit(question)
  if (base && head.object.kind === 'Pod' && !head.applied.hook && !isRefused(verdict)) {
    const because = 'no Pod is ever stored, and most fields of an existing one are immutable'
    return withCaveat(byGit, notValidated(because, 'Use the cluster target'))
  }
  if (!isEdited || !wasSeeded || isRefused(verdict) || isCrd(head.object)) return byGit
  const fields = verdict.fields?.filter(({ cause }) => cause === 'change') ?? []
  if (fields.length === 0 && !verdict.recreates) return { untouched: verdict.untouched }
  return { ...verdict, fields, cause: 'change', findings: [] }
}

/**
 * What the plan says of an object that a throwaway cluster has examined. Only a throwaway target
 * uses the result's diff, and has unchecked items.
 */
export function conclude(
  examined: Examined,
  circumstances: Circumstances,
  isTarget: boolean,
): ApplyResult {
  if (restsOnStandIn(examined, circumstances)) {
    const because = 'an immutable field changes to or from a variable whose value is unknown'
    const caveat = notValidated(because, 'Pass a non-secret value with --var')
    return isTarget ? withCaveat(judgeByGit(circumstances.question), caveat) : {}
  }
  const pods = podFindings(examined, circumstances)
  const own = findingsIn([examined.verdict])
    .filter(({ message }) => pods.length === 0 || !message.includes('would violate PodSecurity'))
    .flatMap((finding) => weighed(finding, examined, circumstances, isTarget))
    .map(({ objections: _, ...finding }): ObjectFinding => finding)
    .concat(creationFindings(examined))
  if (!isTarget)
    return { findings: [...own, ...pods, ...recreationFindings(examined, circumstances)] }
  const compared = comparison(examined, circumstances)
  return { ...compared, findings: [...(compared.findings ?? []), ...own, ...pods] }
}

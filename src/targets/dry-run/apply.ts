import { formatPath, toFieldPath } from '../../manifest/field-path.ts'
import { hasPolicy, skipReason } from '../../manifest/flux.ts'
import { textAt } from '../../manifest/json.ts'
import { namespaceOf } from '../../manifest/object.ts'
import { errorFinding, uncheckedFinding, warning } from '../../plan/finding.ts'
import { judgeByGit } from '../git.ts'
import type { Candidate, Remark, Verdict } from '../target.ts'
import { type Examiner, Trial } from './attempt.ts'
import { notValidated, TRY_THE_SANDBOX, throughGit, withCaveat, withRemark } from './caveats.ts'
import { realText } from './payload.ts'
import { interpretRefusal, LACKS_PERMISSION, unvalidated } from './refusals.ts'
import type { Outcome } from './send.ts'
import { messageOfAnswer } from './status-causes.ts'
import type { LiveVariables } from './variables.ts'

const PASS_A_VALUE = 'Pass a non-secret value with --var'

function ofUnknownKind(
  { expectations, isScratch, isThrowaway }: Examiner,
  candidate: Candidate,
  servesKind: boolean,
): Verdict {
  const { object } = candidate.head
  const type = `${object.kind} in ${object.apiVersion}`
  const byGit = judgeByGit(candidate)
  if (byGit.untouched) return byGit
  if (!isThrowaway && expectations.defines(object)) {
    const verdict: Verdict = servesKind
      ? byGit
      : { action: 'created', cause: byGit.action ? 'change' : 'existing-drift' }
    return withCaveat(verdict, notValidated('its definition is not in the cluster yet', TRY_THE_SANDBOX))
  }
  // Where Git holds the definition, a throwaway cluster knows every version that there is.
  if ((isScratch && !(isThrowaway && expectations.knowsKindOf(object))) || expectations.hasUnreadParts) {
    const remedy = isThrowaway
      ? 'Pass its definition with --crds, or choose another --kubernetes-version'
      : 'Install its definition'
    return withCaveat(byGit, throughGit(`the cluster does not know ${type}`, remedy, 'unknown-kind'))
  }
  const finding = errorFinding(
    'unknown-kind',
    `The cluster does not know ${type}. Check apiVersion and kind, or add the definition.`,
  )
  return { remarks: [{ finding, path: ['apiVersion'] }] }
}

/** Tries as the Kustomization's service account, where that is allowed and tells the truth. */
async function submitAsFlux(trial: Trial): Promise<{ outcome: Outcome; caveat?: Remark }> {
  const { definition, features, isFlux } = trial.candidate.head.unit
  const account = textAt(definition, 'spec', 'serviceAccountName') ?? features.defaultServiceAccount
  trial.as =
    account && isFlux && !trial.examiner.isScratch
      ? `system:serviceaccount:${namespaceOf(definition)}:${account}`
      : undefined
  const outcome = await trial.submit()
  const refusal =
    trial.as && outcome.type === 'refused' && outcome.answer.status === 403 ? messageOfAnswer(outcome.answer) : ''
  const mayNotImpersonate = refusal.includes('cannot impersonate')
  if (!mayNotImpersonate && !(LACKS_PERMISSION.test(refusal) && trial.examiner.expectations.editsPermissions()))
    return { outcome }
  const reason = mayNotImpersonate
    ? 'it may not be impersonated. Grant impersonate to check them'
    : 'this change edits permissions. Check them after the merge'
  const finding = uncheckedFinding(
    'not-validated',
    `The permissions of the service account ${account} were not checked, because ${reason}.`,
  )
  trial.as = undefined
  return { outcome: await trial.submit(), caveat: { finding } }
}

async function interpret(trial: Trial, outcome: Outcome): Promise<Verdict> {
  const { expectations, isThrowaway } = trial.examiner
  if (outcome.type === 'refused') return interpretRefusal(trial, outcome)
  if (outcome.type === 'inconclusive')
    return unvalidated(trial, 'the server takes no stand-in for a secret or unknown value in it', PASS_A_VALUE)
  const verdict = await trial.accepted(outcome.result)
  // The server has judged it by the old definition.
  const isRedefined = !isThrowaway && expectations.redefines(trial.candidate.head.object)
  return isRedefined ? withRemark(verdict, notValidated('its definition changes', TRY_THE_SANDBOX)) : verdict
}

/** The controller's steps for one object: policies, dry-run, comparison. */
async function apply(trial: Trial): Promise<Verdict> {
  const { candidate, live, payload } = trial
  const { object } = candidate.head
  const byGit = judgeByGit(candidate)
  const policy =
    skipReason(object) ??
    skipReason(live) ??
    (live && hasPolicy(object, 'ssa', 'IfNotPresent') ? 'if-not-present' : undefined)
  if (policy) return byGit.action || byGit.untouched ? { untouched: policy } : {}
  if (payload.hasUnknownKeys && live && !trial.examiner.isThrowaway)
    return withCaveat(byGit, throughGit('one of its keys holds an unknown variable', PASS_A_VALUE, 'unknown-value'))
  const { outcome, caveat } = await submitAsFlux(trial)
  const verdict = await interpret(trial, outcome)
  const dropped = payload.dropped.map((pointer): Remark => {
    const path = toFieldPath(object, pointer)
    return {
      finding: warning(
        'dropped-field',
        `${formatPath(path)} is not a field of ${object.kind}, and Flux drops it silently. Check its spelling and indentation.`,
      ),
      path,
    }
  })
  return dropped.reduce(withRemark, caveat ? withCaveat(verdict, caveat) : verdict)
}

/** What a server says that applying one object would do. Where it cannot say, Git's verdict stands, marked as such. */
export async function examine(examiner: Examiner, candidate: Candidate, variables: LiveVariables): Promise<Verdict> {
  const { api, vault, isThrowaway } = examiner
  const { base, head } = candidate
  const { object } = head
  const byGit = (remark: Remark): Verdict => withCaveat(judgeByGit(candidate), remark)
  const resource = await api.resource(object.apiVersion, object.kind)
  if (!resource)
    return ofUnknownKind(
      examiner,
      candidate,
      base !== undefined && (await api.resource(base.object.apiVersion, object.kind)) !== undefined,
    )
  if (resource.namespaced && !namespaceOf(object)) {
    if (!head.unit.isFlux) return byGit(throughGit('it names no namespace', 'Set one in the overlay'))
    const message =
      'It has no namespace, and Flux does not fall back to default. Set metadata.namespace, or spec.targetNamespace on the Kustomization.'
    return { remarks: [{ finding: errorFinding('missing-namespace', message) }] }
  }
  const real = (text: string): string | undefined =>
    realText(text, vault, ({ template }) => (base && template ? variables.resolve(template) : undefined)) ??
    (isThrowaway ? text : undefined)
  const [name, namespace] = [real(object.metadata.name), real(namespaceOf(object) ?? '')]
  if (name === undefined || namespace === undefined)
    return byGit(throughGit('its name holds a secret or unknown variable', PASS_A_VALUE, 'unknown-value'))
  const live = await examiner.read(resource, namespace, name)
  return live === 'forbidden'
    ? byGit(throughGit('the identity may not read it', 'Grant get to compare it with the cluster'))
    : apply(new Trial(examiner, candidate, resource, live, variables))
}

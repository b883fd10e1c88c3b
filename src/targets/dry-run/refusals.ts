import { hasPolicy } from '../../manifest/flux.ts'
import { at, textAt, withValue } from '../../manifest/json.ts'
import { namespaceOf } from '../../manifest/object.ts'
import { errorFinding } from '../../plan/finding.ts'
import type { Verdict } from '../target.ts'
import type { Trial } from './attempt.ts'
import { notValidated, TRY_THE_SANDBOX, withCaveat } from './caveats.ts'
import type { Outcome } from './send.ts'
import { isImmutable, messageOfAnswer } from './status-causes.ts'

type Refusal = Extract<Outcome, { type: 'refused' }>

export const LACKS_PERMISSION = /cannot (patch|create) resource|attempting to grant RBAC permissions/
const DEPENDS_ON_THE_CLUSTER =
  /not in the (valid )?range|is not configured on this cluster|provided (IP|port)|only dynamically provisioned|error looking up service account|no PriorityClass with name|RuntimeClass .* not found/
const MEND = 'Mend the manifest'

export async function unvalidated(trial: Trial, because: string, remedy: string): Promise<Verdict> {
  return withCaveat(await trial.estimate(), notValidated(because, remedy))
}

function rejection(trial: Trial, { complaints }: Refusal): Verdict {
  return trial.error('dry-run-rejected', complaints, 'The API server refuses it', MEND)
}

/** A name as long and as valid as the given one, which nothing is likely to have. */
const unusedName = (name: string): string => `${name.slice(0, -4)}${name.endsWith('xfp0') ? 'xfp1' : 'xfp0'}`

/** Tries a copy as a new object. Only what the server holds against the manifest itself counts. */
async function probe(trial: Trial, place: { name: string; namespace?: string }): Promise<Outcome> {
  const outcome = await trial.submit((object) => withValue(object, ['metadata'], { ...object.metadata, ...place }))
  if (outcome.type !== 'refused') return outcome
  const isRenamed = place.name !== trial.payload.object.metadata.name
  // A LimitRange of the borrowed namespace may add limits that the requests then exceed.
  const isAboutThePlace = ({ field, detail }: Refusal['complaints'][number]): boolean =>
    (isRenamed && field === 'metadata.name') ||
    DEPENDS_ON_THE_CLUSTER.test(detail) ||
    (place.namespace !== undefined && field.includes('resources.'))
  const complaints = outcome.complaints.filter((complaint) => complaint.pointer && !isAboutThePlace(complaint))
  return complaints.length > 0 ? { ...outcome, complaints } : { type: 'inconclusive' }
}

async function inMissingNamespace(trial: Trial): Promise<Verdict> {
  const { api, expectations, isScratch } = trial.examiner
  const namespace = namespaceOf(trial.candidate.head.object)
  const isDeclared = expectations.declaresNamespace(namespace)
  if (!isDeclared && !expectations.hasUnreadParts && !isScratch) {
    const finding = errorFinding(
      'missing-namespace',
      `Its namespace ${namespace} is neither in the cluster nor in Git. Add a Namespace.`,
    )
    return { remarks: [{ finding, path: ['metadata', 'namespace'] }] }
  }
  const { name } = trial.payload.object.metadata
  const outcome = await probe(trial, {
    namespace: 'default',
    name: (await api.get(trial.resource, 'default', name)) ? unusedName(name) : name,
  })
  if (outcome.type === 'refused') return rejection(trial, outcome)
  return outcome.type === 'accepted' && isDeclared
    ? trial.creation()
    : unvalidated(trial, `its namespace ${namespace} does not exist yet`, TRY_THE_SANDBOX)
}

/** With force, Flux deletes the live object on any 422 or 409, even if the manifest is merely invalid. */
async function forced(trial: Trial, refusal: Refusal): Promise<Verdict> {
  const outcome = await probe(trial, { name: unusedName(trial.payload.object.metadata.name) })
  const isValid =
    outcome.type === 'accepted' || (outcome.type === 'inconclusive' && refusal.complaints.every(isImmutable))
  if (isValid)
    return { cause: 'change', ...(await trial.estimate()), action: 'drifted', untouched: undefined, recreates: true }
  const { complaints } = outcome.type === 'refused' ? outcome : refusal
  return trial.error(
    'force-would-delete',
    complaints,
    'Force is on, so Flux would delete the live object first and then fail to create this invalid one',
    MEND,
  )
}

/** Why a refusal says nothing about what Flux would meet, if it does not. */
function excuse(
  { examiner, candidate, as }: Trial,
  { answer, complaints }: Refusal,
): [because: string, remedy: string] | undefined {
  const { expectations, isThrowaway } = examiner
  const message = messageOfAnswer(answer)
  if (answer.status === 403 && LACKS_PERMISSION.test(message) && !as)
    return ['a dry-run is forbidden, so it was compared with a plain read', 'Grant patch and create']
  if (expectations.bringsWhatIsMissing(message)) return ['it needs an object that this change creates', TRY_THE_SANDBOX]
  if (isThrowaway && complaints.every(({ detail }) => DEPENDS_ON_THE_CLUSTER.test(detail))) {
    return ['that depends on the addresses, classes or accounts of the real cluster', 'Use the cluster target']
  }
  const isRedefined = !isThrowaway && !complaints.some(isImmutable) && expectations.redefines(candidate.head.object)
  return isRedefined ? ['its definition changes too', TRY_THE_SANDBOX] : undefined
}

/** What the controller would make of a refused dry-run. */
export async function interpretRefusal(trial: Trial, refusal: Refusal): Promise<Verdict> {
  const { answer, complaints } = refusal
  const { object, unit } = trial.candidate.head
  if (answer.status === 404 && textAt(answer.body, 'details', 'kind') === 'namespaces') return inMissingNamespace(trial)
  const reason = excuse(trial, refusal)
  if (reason) return unvalidated(trial, ...reason)
  if (answer.status === 403 && LACKS_PERMISSION.test(messageOfAnswer(answer)))
    return trial.error('forbidden', complaints, 'Its service account may not apply it', 'Grant that permission')
  const immutable = complaints.some(isImmutable)
  const forces =
    at(unit.definition, 'spec', 'force') === true ||
    [object, trial.live].some((each) => hasPolicy(each, 'force', 'enabled'))
  if (trial.live && forces && (immutable || answer.status === 422 || answer.status === 409))
    return forced(trial, refusal)
  if (!immutable) return rejection(trial, refusal)
  const remedy =
    'Keep the old value, rename the object, or annotate it with kustomize.toolkit.fluxcd.io/force: enabled to recreate it'
  return trial.error('immutable-field', complaints, 'An immutable field changes', remedy)
}

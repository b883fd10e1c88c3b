import { formatPath } from '../../manifest/field-path.ts'
import { immutableChanges } from '../../manifest/immutable-fields.ts'
import { textAt, withValue } from '../../manifest/json.ts'
import { namespaceOf } from '../../manifest/object.ts'
import { errorFinding } from '../../plan/finding.ts'
import { judgeByGit } from '../git.ts'
import { immutableRemedy } from '../immutable-remedy.ts'
import type { ApplyResult } from '../target.ts'
import { isForced } from '../target.ts'
import type { Attempt } from './attempt.ts'
import { notValidated, TRY_THE_SANDBOX, withCaveat } from './caveats.ts'
import type { DryRunResult } from './send.ts'
import { isImmutable, messageOfAnswer, type StatusCause } from './status-causes.ts'

type Refusal = Extract<DryRunResult, { type: 'refused' }>

export const LACKS_PERMISSION =
  /cannot (patch|create) resource|attempting to grant RBAC permissions/
const DEPENDS_ON_THE_CLUSTER =
  /not in the (valid )?range|not configured (on this cluster|for dual-stack)|provided (IP|port)|only dynamically provisioned|error looking up service account|no PriorityClass with name|RuntimeClass .* not found/
const EXCLUDE_EACH_OTHER =
  /may not (specify more than|be specified when|be used when)|(must not|cannot) be specified|(at most|exactly) one/

/** An autoscaler may scale to zero where the feature gate HPAScaleToZero is on. */
const dependsOnTheCluster = ({ field, detail }: StatusCause): boolean =>
  DEPENDS_ON_THE_CLUSTER.test(detail) ||
  (field === 'spec.minReplicas' && detail.startsWith('Invalid value: 0:'))

export async function unvalidated(
  attempt: Attempt,
  because: string,
  remedy: string,
): Promise<ApplyResult> {
  return withCaveat(await attempt.estimate(), notValidated(because, remedy))
}

function rejection(attempt: Attempt, { causes }: Refusal): ApplyResult {
  return attempt.error('dry-run-rejected', causes, 'The API server refuses it')
}

/** A name as long and as valid as the given one, which nothing is likely to have. */
const unusedName = (name: string): string =>
  `${name.slice(0, -4)}${name.endsWith('xfp0') ? 'xfp1' : 'xfp0'}`

/** Tries a copy as a new object. Only what the server holds against the manifest itself counts. */
async function probe(
  attempt: Attempt,
  place: { name: string; namespace?: string },
): Promise<DryRunResult> {
  const outcome = await attempt.submit((object) =>
    withValue(object, ['metadata'], { ...object.metadata, ...place }),
  )
  if (outcome.type !== 'refused') return outcome
  const isRenamed = place.name !== attempt.payload.object.metadata.name
  // A LimitRange of the borrowed namespace may add limits that the requests then exceed.
  const isAboutThePlace = ({ field, detail }: Refusal['causes'][number]): boolean =>
    (isRenamed && field === 'metadata.name') ||
    DEPENDS_ON_THE_CLUSTER.test(detail) ||
    (place.namespace !== undefined && field.includes('resources.'))
  const causes = outcome.causes.filter((cause) => cause.pointer && !isAboutThePlace(cause))
  return causes.length > 0 ? { ...outcome, causes } : { type: 'inconclusive' }
}

async function inMissingNamespace(attempt: Attempt): Promise<ApplyResult> {
  const { api, pending, isOwnCluster } = attempt.server
  const namespace = namespaceOf(attempt.objects.head.object)
  const isDeclared = pending.declaresNamespace(namespace)
  if (!isDeclared && !pending.mayBringNamespace(namespace) && isOwnCluster) {
    const finding = errorFinding(
      'missing-namespace',
      `Its namespace ${namespace} is neither in the cluster nor in Git. Add a Namespace.`,
    )
    return { findings: [{ ...finding, path: ['metadata', 'namespace'] }] }
  }
  const { name } = attempt.payload.object.metadata
  const outcome = await probe(attempt, {
    namespace: 'default',
    name: (await api.get(attempt.resource, 'default', name)) ? unusedName(name) : name,
  })
  if (outcome.type === 'refused') return rejection(attempt, outcome)
  return outcome.type === 'accepted' && isDeclared
    ? attempt.creation()
    : unvalidated(attempt, `its namespace ${namespace} does not exist yet`, TRY_THE_SANDBOX)
}

/**
 * With force, Flux deletes the live object on any 422 or 409, even if the manifest is merely
 * invalid.
 */
async function forced(attempt: Attempt, refusal: Refusal): Promise<ApplyResult> {
  const outcome = await probe(attempt, { name: unusedName(attempt.payload.object.metadata.name) })
  // A new object has no status, such as the versions that a definition has stored.
  const isOnlyAboutTheOld = refusal.causes.every(
    (cause) => isImmutable(cause) || cause.field.startsWith('status.'),
  )
  const isValid =
    outcome.type === 'accepted' || (outcome.type === 'inconclusive' && isOnlyAboutTheOld)
  if (isValid)
    return {
      cause: 'change',
      ...(await attempt.estimate()),
      action: 'drifted',
      untouched: undefined,
      recreates: true,
    }
  const { causes } = outcome.type === 'refused' ? outcome : refusal
  return attempt.error(
    'force-would-delete',
    causes,
    'Force is on, so Flux would delete the live object first and then fail to create this invalid one',
    'Fix the manifest.',
  )
}

/**
 * Our dry-run leaves in place what a client-side apply wrote, while the controller removes it, as
 * one probe handler.
 */
async function clashesWithFormerFields(attempt: Attempt, { causes }: Refusal): Promise<boolean> {
  if (!attempt.live || !attempt.policy.apply.removesFormerFields) return false
  if (!causes.every(({ detail }) => EXCLUDE_EACH_OTHER.test(detail))) return false
  return (
    (await probe(attempt, { name: unusedName(attempt.payload.object.metadata.name) })).type !==
    'refused'
  )
}

/** Why a refusal says nothing about what Flux would meet, if it does not. */
function excuse(
  { server, objects, as }: Attempt,
  { answer, causes }: Refusal,
): [because: string, remedy: string] | undefined {
  const { pending, isSeeded } = server
  const message = messageOfAnswer(answer)
  if (answer.status === 403 && LACKS_PERMISSION.test(message) && !as)
    return [
      'a dry-run is forbidden, so it was compared with a plain read',
      'Grant patch and create',
    ]
  if (pending.bringsWhatIsMissing(message, objects.head))
    return ['it needs an object that this change creates', TRY_THE_SANDBOX]
  if (isSeeded && causes.every(dependsOnTheCluster)) {
    return [
      'that depends on the addresses, classes, accounts or feature gates of the real cluster',
      'Use the cluster target',
    ]
  }
  const isRedefined =
    !isSeeded && !causes.some(isImmutable) && pending.redefines(objects.head.object)
  return isRedefined ? ['its definition changes too', TRY_THE_SANDBOX] : undefined
}

const isShrunk = ({ field }: StatusCause): boolean => field === 'spec.resources.requests.storage'

/**
 * Of a claim or a StatefulSet the server says only that `spec` is immutable, so Git names the
 * field.
 */
function immutableError(attempt: Attempt, { causes }: Refusal): ApplyResult {
  const { base, head } = attempt.objects
  const isVague = causes.every(({ pointer = [] }) => pointer.length < 2)
  const [path] = base && isVague ? immutableChanges(base.object, head.object) : []
  const lead = path
    ? `The immutable field ${formatPath(path)} changes`
    : 'An immutable field changes'
  const remedy = immutableRemedy(head, causes.some(isShrunk))
  const { findings = [] } = attempt.error('immutable-field', causes, lead, remedy)
  return { findings: findings.map((finding) => ({ ...finding, path: path ?? finding.path })) }
}

/** What the controller would make of a refused dry-run. */
export async function interpretRefusal(attempt: Attempt, refusal: Refusal): Promise<ApplyResult> {
  const { answer, causes } = refusal
  if (answer.status === 404 && textAt(answer.body, 'details', 'kind') === 'namespaces')
    return inMissingNamespace(attempt)
  const reason = excuse(attempt, refusal)
  if (reason) return unvalidated(attempt, ...reason)
  if (answer.status === 403 && LACKS_PERMISSION.test(messageOfAnswer(answer)))
    return attempt.error(
      'forbidden',
      causes,
      'Its service account may not apply it',
      'Grant that permission.',
    )
  if (answer.status === 404 && attempt.objects.head.object.kind.endsWith('Binding')) {
    const lead =
      'Its service account may not bind a role that does not exist yet, and Flux tries both before it applies either'
    return attempt.error(
      'forbidden',
      causes,
      lead,
      'Merge the role first, or grant the account the verb bind.',
    )
  }
  if (await clashesWithFormerFields(attempt, refusal)) return judgeByGit(attempt.objects)
  const immutable = causes.some(isImmutable)
  const forces = isForced(attempt.objects, attempt.live)
  if (attempt.live && forces && (immutable || answer.status === 422 || answer.status === 409))
    return forced(attempt, refusal)
  return immutable ? immutableError(attempt, refusal) : rejection(attempt, refusal)
}

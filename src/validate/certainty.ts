import { isCustom, type KindDefinition } from '../definitions/catalog.ts'
import { minorOf, NEWEST_FLUX } from '../definitions/flux-versions.ts'
import { unknownFields } from '../definitions/unknown-fields.ts'
import { type ClusterState, type Declared, objectsIn } from '../fleet/state.ts'
import { toJsonText } from '../manifest/json.ts'
import { groupKindOf } from '../manifest/kinds.ts'
import { namespaceOf } from '../manifest/object.ts'
import { asSent } from '../targets/dry-run/release.ts'
import type { ObjectFinding } from '../targets/target.ts'
import { mutatorOf } from './policy-engines.ts'
import type { Question } from './selection.ts'

const UNKNOWN_FIELD = /field not declared in schema/
/** A client-side apply drops an unknown field or a null, and takes a repeated item. */
const ONLY_SERVER_SIDE = /field not declared in schema|duplicate entries for key|but is empty/
const FILLABLE = /Required value|Not found|ValidatingAdmissionPolicy|quota|PodSecurity|must specify/
const FEATURE_GATED = /must specify a volume type|feature.?gate|is disabled/i

export interface Circumstances {
  state: ClusterState
  question: Question
  definition: KindDefinition | undefined
  /**
   * Nobody named a version of Kubernetes, and the server is not the newest that flux-plan knows.
   */
  mayBeOutdated: boolean
}

export const guessed = (message: string, reason: string): string =>
  `${message} This is a guess, because ${reason}.`

export function asGuess(finding: ObjectFinding, reason: string): ObjectFinding {
  return { ...finding, level: 'warnings', refuses: true, message: guessed(finding.message, reason) }
}

/** The field that was probably meant, where a definition lacks one of the object's. */
export function fieldMeant({ question, definition }: Circumstances): string | undefined {
  return unknownFields(question.head.object, definition?.head).find(({ meant }) => meant)?.meant
}

/** If the base applies such an object as the same account, Git does not show all permissions. */
function isGrantedElsewhere({ state, question: { pair, head } }: Circumstances): boolean {
  return (
    pair.base?.policy.apply.serviceAccount === head.applier.policy.apply.serviceAccount &&
    objectsIn(state.objectsOf(pair.base)).some(
      (object) =>
        groupKindOf(object) === groupKindOf(head.object) &&
        namespaceOf(object) === namespaceOf(head.object),
    )
  )
}

/** Why the real cluster may not raise an objection of the throwaway cluster, if it may not. */
function doubtAbout(objection: string, circumstances: Circumstances): string | undefined {
  const { state, question, definition, mayBeOutdated } = circumstances
  const { object } = question.head
  if (/ cannot (patch|create) resource/.test(objection))
    return isGrantedElsewhere(circumstances)
      ? 'the account already applies such objects, and so may have permissions outside Git'
      : undefined
  if (definition?.doubt && !objection.includes('ValidatingAdmissionPolicy')) return definition.doubt
  if (
    asSent(question).head.applier.policy.apply.isMethodAssumed &&
    ONLY_SERVER_SIDE.test(objection)
  )
    return 'only server-side apply refuses it, and a release from before Flux 2.8 may not use that'
  const isUnknown = UNKNOWN_FIELD.test(objection)
  const mayBeNewerFlux =
    definition?.origin === 'flux' && (minorOf(state, 'head') ?? Infinity) > NEWEST_FLUX
  if (mayBeNewerFlux && isUnknown && !fieldMeant(circumstances))
    return `the cluster may run a Flux after 2.${NEWEST_FLUX}`
  if (!isCustom(object) && ((isUnknown && mayBeOutdated) || isGated(objection, circumstances)))
    return 'the cluster may run another version of Kubernetes, or with other feature gates'
  if (state.cluster.flavour !== 'flux' && objection.includes('${'))
    return 'whatever applies this directory may substitute variables'
  return FILLABLE.test(objection) ? doubtByMutator(state, question.head) : undefined
}

export function doubtByMutator(state: ClusterState, { applier, object }: Declared) {
  const mutator = mutatorOf(object, objectsIn(state.landingOn('head', applier.destination)))
  return mutator && `${mutator} may fill in what is missing`
}

/** The server drops a field whose feature gate is off, and may then miss it. */
function isGated(objection: string, { question }: Circumstances): boolean {
  if (!FEATURE_GATED.test(objection)) return false
  return !objection.includes('volume type') || /"image":\{/.test(toJsonText(question.head.object))
}

/** A refusal stays an error if any of its objections is certain. */
export function doubtAboutRefusal(
  objections: readonly string[],
  circumstances: Circumstances,
): string | undefined {
  const doubts = objections.map((objection) => doubtAbout(objection, circumstances))
  return doubts.includes(undefined) ? undefined : doubts[0]
}

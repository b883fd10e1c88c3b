import { type Applier, type ApplierPair, applierKey, latestOf } from '../fleet/applier.ts'
import { parseDuration } from '../lib/duration.ts'
import { at } from '../manifest/json.ts'
import { groupOf, type KubeObject } from '../manifest/object.ts'
import {
  type ApplierState,
  applied,
  held,
  type Look,
  type ObservedApplier,
  pending,
  shortCommit,
} from './applier-state.ts'
import { describeFailure } from './messages.ts'
import { checkObjects } from './planned-objects.ts'
import { answeredCommit, holdBySource, overtakingCommit, whyUnanswered } from './revisions.ts'
import { readinessOf, WAITS_FOR_DEPENDENCY } from './status.ts'

const IN_A_CIRCLE = held('Its dependencies wait for each other.')

const heldBy = (dependency: string, why: string): ApplierState => ({
  ...held(`It waits for ${dependency}, which ${why}.`),
  isHeldByDependency: true,
})

/** Why those that wait for an applier wait in vain, as a predicate. */
function whyStopped({ state, stopsDependents }: ApplierState): string | undefined {
  if (state === 'failed') return 'has failed'
  return state === 'held' ? 'is held' : stopsDependents
}

/** Flux says that it has succeeded, so the objects decide. */
async function judgeSuccess(look: Look, observed: ObservedApplier): Promise<ApplierState> {
  const { pair, applier, live, readiness } = observed
  const { expected, ancestry } = look
  const commit = answeredCommit(look, observed)
  const { fault, faultyIds, isDeleting, isUnseen, caveat } = await checkObjects(look, pair, live)
  if (!fault) {
    if (!commit && isUnseen && readiness.since < (await ancestry.headTime()))
      return pending('Flux has not acted on it since the change.')
    return applied(`Ready${commit ? ` at ${shortCommit(commit)}` : ''}.${caveat}`)
  }
  const later = await overtakingCommit(look, applier, faultyIds)
  if (later) return applied(`Ready. The later commit ${shortCommit(later)} overtook this change.`)
  const data = expected.prerequisitesOf(applier).find(({ isData }) => isData)
  if (data) return pending(`${fault} Flux may read ${data.id} again only at its next interval.`)
  // Without a revision, nothing says that Flux has seen the change.
  const isRevisionUnknown = !commit && expected.followsCheckout(applier)
  if (isDeleting || isRevisionUnknown) return pending(fault)
  return { state: 'differs', message: fault, evidence: fault }
}

function judgeFailure({ expected }: Look, observed: ObservedApplier): ApplierState {
  const { applier, live, readiness } = observed
  const interval = at(live, 'spec', 'retryInterval') ?? at(live, 'spec', 'interval')
  return {
    state: 'failed',
    message: describeFailure(readiness, applier, live, expected.state.workspace.vault),
    isStalled: readiness.isStalled,
    // helm-controller tries again within seconds, until the release stalls.
    retrySeconds: applier.policy.trigger === 'change' ? 0 : parseDuration(interval),
    evidence: readiness.message,
  }
}

/** An applier may have applied the change before it was suspended. */
async function judgeSuspended(look: Look, observed: ObservedApplier): Promise<ApplierState> {
  const { pair, readiness } = observed
  if (readiness.is === 'ready' && !(await whyUnanswered(look, observed))) {
    const result = await judgeSuccess(look, observed)
    const isDone = result.state === 'applied' && !look.expected.hasSuspendedEdits(pair)
    if (isDone) return result
  }
  if (readiness.wasFailing) return held('It is suspended, and was not ready by then.')
  if (!look.expected.isOnlySuspended(pair)) return held('It is suspended.')
  return { ...applied('It is suspended, as planned.'), stopsDependents: 'is suspended' }
}

/** Judges the appliers of a cluster at one moment, each after those that it waits for. */
export class Round {
  readonly #look: Look
  readonly #states = new Map<string, ApplierState>()

  constructor(look: Look) {
    this.#look = look
  }

  /** Calls must not overlap, since a call that is under way marks a circle. */
  async stateOf(pair: ApplierPair): Promise<ApplierState> {
    if (!this.#states.has(pair.key)) {
      this.#states.set(pair.key, IN_A_CIRCLE)
      this.#states.set(pair.key, await this.#judge(pair))
    }
    return this.#states.get(pair.key) ?? IN_A_CIRCLE
  }

  #pairOf(key: string | undefined): ApplierPair | undefined {
    return this.#look.expected.state.appliers.get(key ?? '')
  }

  /** Undefined once the owner has done its part, which `task` names. */
  async #waitForOwner(key: string | undefined, task: string): Promise<ApplierState | undefined> {
    const owner = this.#pairOf(key)
    if (!owner) return undefined
    const [{ name }, ofOwner] = [latestOf(owner), await this.stateOf(owner)]
    if (ofOwner.state === 'pending') return pending(`${name} has yet to ${task}.`)
    const why = whyStopped(ofOwner)
    return why ? held(`${name} ${why}, and so does not ${task}.`) : undefined
  }

  /** Until its new spec, source and values have arrived, an applier's status is about the base. */
  async #waitForPrerequisites(applier: Applier): Promise<ApplierState | undefined> {
    const { expected, checker, reader } = this.#look
    for (const { id, base, head } of expected.prerequisitesOf(applier)) {
      const { is } = checker.check(base, head, await reader.copyOf(head.object))
      if (is === 'as-planned') continue
      const task = `apply the change to ${id === applier.id ? 'this object' : id}`
      const wait = await this.#waitForOwner(head.applier.key, task)
      // An owner may fail after it has applied the object, as when it checks this applier's health.
      if (wait && (is !== 'unknown' || wait.state === 'pending')) return wait
    }
    return undefined
  }

  async #holdByDependencies(observed: ObservedApplier): Promise<ApplierState | undefined> {
    const { applier, live, readiness } = observed
    const saysItWaits = readiness.reason === WAITS_FOR_DEPENDENCY
    for (const reference of applier.kind.policy(live, applier.settings).dependsOn) {
      const name = `${reference.namespace}/${reference.name}`
      const pair = this.#pairOf(applierKey(undefined, reference))
      if (pair) {
        const ofDependency = await this.stateOf(pair)
        const why = whyStopped(ofDependency)
        // A suspended dependency with another source holds nothing up.
        if (why && (saysItWaits || ofDependency.state === 'failed')) return heldBy(name, why)
      } else if (saysItWaits) {
        const group = groupOf(live.apiVersion)
        const other = await this.#look.reader.read({ ...reference, group })
        if (other === undefined) return heldBy(name, 'is missing')
        if (other !== 'forbidden' && readinessOf(other).is === 'failing')
          return heldBy(name, 'has failed')
      }
    }
    return undefined
  }

  async #judgeLive(observed: ObservedApplier): Promise<ApplierState> {
    const look = this.#look
    const { applier, live, readiness } = observed
    if (applier.kind.policy(live, applier.settings).suspended) return judgeSuspended(look, observed)
    const unanswered = await whyUnanswered(look, observed)
    const bySource = await holdBySource(look, observed, !unanswered)
    if (bySource) return bySource
    if (unanswered) return (await this.#holdByDependencies(observed)) ?? pending(unanswered)
    return readiness.is === 'ready' ? judgeSuccess(look, observed) : judgeFailure(look, observed)
  }

  /** For an applier that the head no longer has, and that the cluster still has. */
  async #judgeRemaining(pair: ApplierPair, live: KubeObject): Promise<ApplierState> {
    if (live.metadata.deletionTimestamp) return pending('It is being deleted.')
    const applier = latestOf(pair)
    const deletion = this.#look.expected.deletionOf(pair)
    const remover = (deletion?.follows ?? deletion)?.pair ?? applier.parent
    const wait = await this.#waitForOwner(remover?.key, 'delete it')
    if (wait) return wait
    if (deletion && !deletion.race && !(await overtakingCommit(this.#look, applier, [applier.id])))
      return { state: 'differs', message: 'It still exists.' }
    return applied('It stays in the cluster.')
  }

  /** For an applier that the cluster does not have. */
  async #judgeAbsent(pair: ApplierPair): Promise<ApplierState> {
    const look = this.#look
    const applier = latestOf(pair)
    if (pair.head && !look.expected.deletionOf(pair)) {
      const wait = await this.#waitForOwner(applier.parent?.key, 'create it')
      if (wait) return wait
      const later = await overtakingCommit(look, applier, [applier.id])
      if (later) return applied(`The later commit ${shortCommit(later)} removed it.`)
      return { state: applier.parent ? 'differs' : 'pending', message: 'It is not in the cluster.' }
    }
    const { fault, faultyIds, isDeleting, caveat } = await checkObjects(look, pair, undefined)
    if (fault && isDeleting) return pending(fault)
    if (fault && !pair.head && !(await overtakingCommit(look, applier, faultyIds)))
      return { state: 'differs', message: `It is gone, but ${fault}`, evidence: fault }
    return { ...applied(`It is gone.${caveat}`), stopsDependents: 'is deleted' }
  }

  /** For an applier that may not be read, only its objects can tell. */
  async #judgeUnread(pair: ApplierPair): Promise<ApplierState> {
    const { fault, caveat, isUnseen } = await checkObjects(this.#look, pair, undefined)
    const lead = 'Its status could not be read.'
    if (fault) return pending(`${lead} ${fault}`)
    return isUnseen ? pending(lead + caveat) : applied(lead + caveat)
  }

  async #judge(pair: ApplierPair): Promise<ApplierState> {
    const { reader } = this.#look
    const applier = latestOf(pair)
    const live = await reader.copyOf(applier.object)
    if (live === 'forbidden') return this.#judgeUnread(pair)
    if (!live) return this.#judgeAbsent(pair)
    if (!pair.head) return this.#judgeRemaining(pair, live)
    const wait = await this.#waitForPrerequisites(applier)
    if (wait) return wait
    const source = await reader.sourceOf(live)
    return this.#judgeLive({ pair, applier, live, readiness: readinessOf(live), source })
  }
}

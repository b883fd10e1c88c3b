import { inventoryOf } from '../cluster/inventory.ts'
import type { Entry } from '../compare/entry.ts'
import {
  type Applier,
  type ApplierPair,
  applierKey,
  latestOf,
  lineageOf,
} from '../fleet/applier.ts'
import type { Ancestry } from '../git/ancestry.ts'
import { parseDuration } from '../lib/duration.ts'
import { formatPath } from '../manifest/field-path.ts'
import { isSuspended } from '../manifest/flux.ts'
import { at, textAt } from '../manifest/json.ts'
import { groupOf, idOf, type KubeObject, keyOf, refOf } from '../manifest/object.ts'
import type { VerificationState } from '../plan/codes.ts'
import { plural } from '../plan/verdict.ts'
import { readsAnyOf, sourceIdOf } from './checkout-sources.ts'
import type { Expectations } from './expectations.ts'
import { describeFailure, describeSourceFailure } from './messages.ts'
import type { ObjectChecker } from './objects.ts'
import type { LiveReader } from './reader.ts'
import {
  appliedCommit,
  attemptedCommit,
  commitOfArtifact,
  hasTriedArtifact,
  type Readiness,
  readinessOf,
  WAITS_FOR_DEPENDENCY,
} from './status.ts'

/** What Flux has made of the change for one applier. The message is not masked yet. */
export interface ApplierState {
  state: VerificationState
  message: string
  /** Flux has given up. */
  isStalled?: boolean
  /** For a failure: how soon Flux tries again. */
  retrySeconds?: number | undefined
  /** The text in which to look for the object to blame. It is never shown. */
  evidence?: string
  isHeldByDependency?: boolean
  /** Nothing that depends on this applier can go on, although the applier is as planned. */
  stopsDependents?: 'is deleted' | 'is suspended'
}

/** What stays the same from one look at a cluster to the next. */
export interface RoundContext {
  expected: Expectations
  checker: ObjectChecker
  ancestry: Ancestry
}

/** An applier as the cluster has it now. */
interface Observed {
  pair: ApplierPair
  applier: Applier
  live: KubeObject
  readiness: Readiness
  source: KubeObject | undefined
}

const pending = (message: string): ApplierState => ({ state: 'pending', message })
const held = (message: string): ApplierState => ({ state: 'held', message })
const heldBy = (dependency: string, why: string): ApplierState => ({
  ...held(`It waits for ${dependency}, which ${why}.`),
  isHeldByDependency: true,
})
const short = (commit: string): string => commit.slice(0, 7)
const isStuck = ({ state }: ApplierState): boolean => state === 'failed' || state === 'held'

const IN_A_CIRCLE = held('Its dependencies wait for each other.')
const SOURCE_REASONS = ['SourceNotReady', 'ArtifactFailed']
const SOURCE_IS_BUSY = /retrying in|has not been reconciled|reconciliation in progress/

/** One look at the appliers of a cluster. */
export class Round {
  readonly #context: RoundContext
  readonly #reader: LiveReader
  readonly #states = new Map<string, ApplierState>()

  constructor(context: RoundContext, reader: LiveReader) {
    this.#context = context
    this.#reader = reader
  }

  #read(object: KubeObject) {
    return this.#reader.read(refOf(object), object.apiVersion)
  }

  /** Calls must not overlap, since the state of one applier may rest on that of another. */
  async stateOf(pair: ApplierPair): Promise<ApplierState> {
    if (!this.#states.has(pair.key)) {
      this.#states.set(pair.key, IN_A_CIRCLE)
      this.#states.set(pair.key, await this.#judge(pair))
    }
    return this.#states.get(pair.key) ?? IN_A_CIRCLE
  }

  /** Undefined once the owner has done its part. */
  async #waitForOwner(owner: Applier | undefined, what: string): Promise<ApplierState | undefined> {
    const pair = owner && this.#context.expected.state.appliers.get(owner.key)
    const ofOwner = pair && (await this.stateOf(pair))
    if (!owner || !ofOwner) return undefined
    if (ofOwner.state === 'pending') return pending(`${owner.name} has yet to ${what}.`)
    if (!isStuck(ofOwner) && !ofOwner.stopsDependents) return undefined
    const why = ofOwner.stopsDependents ?? (ofOwner.state === 'held' ? 'is held' : 'has failed')
    return held(`${owner.name} ${why}, and so does not ${what}.`)
  }

  async #waitForPrerequisites(applier: Applier): Promise<ApplierState | undefined> {
    for (const { id, base, head } of this.#context.expected.prerequisitesOf(applier)) {
      const { is } = this.#context.checker.check(base, head, await this.#read(head.object))
      if (is === 'as-planned') continue
      const what = `apply the change to ${id === applier.id ? 'this object' : id}`
      const wait = await this.#waitForOwner(head.applier, what)
      // An owner may fail after it has applied the object, as when it checks this applier's health.
      if (wait && (is !== 'unknown' || wait.state === 'pending')) return wait
    }
    return undefined
  }

  async #waitForDependencies(observed: Observed): Promise<ApplierState | undefined> {
    const { applier, live, readiness } = observed
    const saysSo = readiness.reason === WAITS_FOR_DEPENDENCY
    for (const reference of applier.kind.policy(live, applier.settings).dependsOn) {
      const pair = this.#context.expected.state.appliers.get(applierKey(undefined, reference))
      const name = `${reference.namespace}/${reference.name}`
      if (!pair) {
        const other = await this.#reader.read({ ...reference, group: groupOf(live.apiVersion) })
        if (saysSo && other === undefined) return heldBy(name, 'is missing')
        if (saysSo && typeof other === 'object' && readinessOf(other).is === 'failing')
          return heldBy(name, 'has failed')
        continue
      }
      const ofOther = await this.stateOf(pair)
      if (ofOther.state === 'failed') return heldBy(name, 'has failed')
      const why = ofOther.stopsDependents ?? (ofOther.state === 'held' && 'is held')
      if (why && saysSo) return heldBy(name, why)
    }
    return undefined
  }

  #followsCheckout(applier: Applier): boolean {
    return this.#context.expected.checkoutSources.has(sourceIdOf(applier))
  }

  /** The commit that the applier's Ready condition speaks of, where one is named. */
  #answeredCommit({ applier, live, readiness, source }: Observed): string | undefined {
    if (!this.#followsCheckout(applier)) return undefined
    const attempted = attemptedCommit(live, source)
    if (readiness.is === 'ready') return appliedCommit(live) ?? attempted
    // A missing path or a denied source fails before the controller notes the revision.
    const fetchedAt = Date.parse(textAt(source, 'status', 'artifact', 'lastUpdateTime') ?? '')
    const isAboutArtifact = readiness.isStalled || readiness.since >= fetchedAt
    const failsEarly = ['ArtifactFailed', 'AccessDenied', 'ValuesError'].includes(readiness.reason)
    if (attempted && !failsEarly) return attempted
    return (isAboutArtifact ? commitOfArtifact(source) : undefined) ?? attempted
  }

  /** Undefined if the applier's Ready condition is about the head or something later. */
  async #whyUnanswered(observed: Observed): Promise<string | undefined> {
    const { live, readiness, source } = observed
    if (readiness.reason === WAITS_FOR_DEPENDENCY) return 'It waits for a dependency.'
    const commit = this.#answeredCommit(observed)
    if (commit && !(await this.#context.ancestry.includesHead(commit))) {
      const isKnown = await this.#context.ancestry.isKnown(commit)
      const lacks = isKnown ? 'lacks this change' : 'is neither in this clone nor at its origin'
      return `Flux is at ${short(commit)}, which ${lacks}.`
    }
    if (readiness.is === 'unanswered') return 'Flux has not finished reconciling it.'
    const isSourceBusy = at(source, 'status') && source && readinessOf(source).is === 'unanswered'
    const waitsForSource =
      readiness.is === 'ready'
        ? !commit && source && at(source, 'status') && !hasTriedArtifact(live, source)
        : SOURCE_REASONS.includes(readiness.reason) && SOURCE_IS_BUSY.test(readiness.message)
    return waitsForSource || (isSourceBusy && !commit) ? 'It waits for its source.' : undefined
  }

  /** A source that is suspended or fails keeps its old artifact, and its appliers stay ready. */
  async #holdBySource(observed: Observed, isAnswered: boolean): Promise<ApplierState | undefined> {
    const { pair, applier, source, readiness } = observed
    if (!source || (isAnswered && this.#answeredCommit(observed))) return undefined
    const id = idOf(refOf(source))
    const { expected, ancestry } = this.#context
    const isEdited =
      expected.prerequisitesOf(applier).some(({ isData }) => !isData) && pair.reasons.length > 0
    const commit = this.#followsCheckout(applier) ? commitOfArtifact(source) : undefined
    const isBehind = commit !== undefined && !(await ancestry.includesHead(commit))
    const ofSource = readinessOf(source)
    if (isSuspended(source) && (isBehind || !isAnswered))
      return held(`Its source ${id} is suspended.`)
    const matters = isEdited || !isAnswered || readiness.is === 'failing'
    if (ofSource.is !== 'failing' || !matters) return undefined
    const message = `Its source ${id} fails. ${describeSourceFailure(ofSource, applier)}`
    if (isBehind) return pending(message)
    return { state: 'failed', message, isStalled: ofSource.isStalled, retrySeconds: 0 }
  }

  /** What is wrong with an object, `unknown` if it cannot be seen, or undefined if all is well. */
  async #faultOf(entry: Entry, owner: KubeObject | undefined): Promise<string | undefined> {
    const { ref, apiVersion, action, base, head } = entry
    const { checker, expected } = this.#context
    const id = idOf(ref)
    if (entry.destination !== undefined || checker.hasGuessedName(ref.name)) return 'unknown'
    const live = await this.#reader.read(ref, apiVersion)
    if (live === 'forbidden') {
      const isListed = inventoryOf(owner)?.some((item) => keyOf(item) === keyOf(ref))
      const canTell = entry.follows === undefined && !expected.state.workspace.vault.hasTokens(id)
      if (canTell && isListed === (action === 'deleted'))
        return `${id} is ${isListed ? 'still' : 'not'} in its inventory.`
      return 'unknown'
    }
    if (action === 'deleted' || !head) {
      if (!live) return undefined
      return live.metadata.deletionTimestamp ? `${id} is being deleted.` : `${id} still exists.`
    }
    const check = checker.check(action === 'created' ? undefined : base, head, live)
    if (check.is === 'different') return `${id} differs from the plan at ${formatPath(check.path)}.`
    if (check.is === 'missing') return `${id} does not exist.`
    return check.is === 'unknown' ? 'unknown' : undefined
  }

  async #checkObjects(pair: ApplierPair, owner: KubeObject | undefined) {
    const entries = this.#context.expected.entriesOf(pair)
    const results = await Promise.all(entries.map((entry) => this.#faultOf(entry, owner)))
    const faults = results.filter((fault) => fault !== undefined && fault !== 'unknown')
    const unknown = results.filter((fault) => fault === 'unknown').length
    const more = ` ${plural(faults.length - 1, 'other object')} did not go as planned either.`
    return {
      fault: faults[0] && faults[0] + (faults.length > 1 ? more : ''),
      isDeleting: faults.every((fault) => fault?.endsWith('is being deleted.')),
      isUnseen: unknown > 0 && unknown === entries.length,
      caveat: unknown > 0 ? ` ${plural(unknown, 'object')} could not be compared.` : '',
    }
  }

  /** The commit after the head that explains why an applier's objects are not as planned. */
  async #overtakingCommit(applier: Applier): Promise<string | undefined> {
    const { expected, ancestry } = this.#context
    const feeders = expected.feedersOf(applier)
    for (const each of [...lineageOf(applier), ...feeders].filter((a) =>
      this.#followsCheckout(a),
    )) {
      const live = await this.#read(each.object)
      if (typeof live !== 'object') continue
      const commit = attemptedCommit(live, await this.#reader.sourceOf(live)) ?? appliedCommit(live)
      if (!commit || !(await ancestry.includesHead(commit))) continue
      if (readsAnyOf(each, await ancestry.pathsChanged('head', commit))) return commit
    }
    return undefined
  }

  /** Flux says that it has succeeded, so the objects decide. */
  async #judgeSuccess(observed: Observed): Promise<ApplierState> {
    const { pair, applier, live, readiness } = observed
    const commit = this.#answeredCommit(observed)
    const { fault, isDeleting, isUnseen, caveat } = await this.#checkObjects(pair, live)
    if (!fault) {
      const isOld =
        !commit && isUnseen && readiness.since < (await this.#context.ancestry.headTime())
      if (isOld) return pending('Flux has not acted on it since the change.')
      const message = `Ready${commit ? ` at ${short(commit)}` : ''}.${caveat}`
      return { state: 'applied', message }
    }
    const later = await this.#overtakingCommit(applier)
    if (later)
      return { state: 'applied', message: `Ready. The later commit ${short(later)} overtook it.` }
    const data = this.#context.expected.prerequisitesOf(applier).find(({ isData }) => isData)
    if (data) return pending(`${fault} Flux may read ${data.id} again only at its next interval.`)
    // Without a revision, nothing says that Flux has seen the change.
    const isRevisionUnknown = !commit && this.#followsCheckout(applier)
    if (isDeleting || isRevisionUnknown) return pending(fault)
    return { state: 'differs', message: fault, evidence: fault }
  }

  #judgeFailure({ applier, live, readiness }: Observed): ApplierState {
    const { vault } = this.#context.expected.state.workspace
    const interval = at(live, 'spec', 'retryInterval') ?? at(live, 'spec', 'interval')
    return {
      state: 'failed',
      message: describeFailure(readiness, applier, live, vault),
      isStalled: readiness.isStalled,
      // helm-controller tries again within seconds, until it stalls.
      retrySeconds: applier.policy.trigger === 'change' ? 0 : parseDuration(interval),
      evidence: readiness.message,
    }
  }

  async #judgeLive(observed: Observed): Promise<ApplierState> {
    const { pair, applier, live, readiness } = observed
    const unanswered = await this.#whyUnanswered(observed)
    if (applier.kind.policy(live, applier.settings).suspended) {
      const result = !unanswered && readiness.is === 'ready' && (await this.#judgeSuccess(observed))
      if (result && result.state === 'applied') return result
      if (readiness.is === 'failing' || !this.#context.expected.isOnlySuspended(pair))
        return held('It is suspended.')
      return {
        state: 'applied',
        message: 'It is suspended, as planned.',
        stopsDependents: 'is suspended',
      }
    }
    const hold =
      (await this.#holdBySource(observed, !unanswered)) ??
      (unanswered && (await this.#waitForDependencies(observed)))
    if (hold) return hold
    if (unanswered) return pending(unanswered)
    return readiness.is === 'ready' ? this.#judgeSuccess(observed) : this.#judgeFailure(observed)
  }

  /** For an applier that is gone or may not be read, only its objects can tell. */
  async #judgeByObjects(pair: ApplierPair, lead: string): Promise<ApplierState> {
    const { fault, caveat } = await this.#checkObjects(pair, undefined)
    return fault ? pending(`${lead} ${fault}`) : { state: 'applied', message: lead + caveat }
  }

  async #judgeRemoval(pair: ApplierPair, live: KubeObject | undefined): Promise<ApplierState> {
    const applier = latestOf(pair)
    const deletion = this.#context.expected.deletionOf(pair)
    if (live?.metadata.deletionTimestamp) return pending('It is being deleted.')
    if (live) {
      const remover = (deletion?.follows ?? deletion)?.pair
      const wait = await this.#waitForOwner(
        remover ? latestOf(remover) : applier.parent,
        'delete it',
      )
      if (wait) return wait
      if (deletion && !deletion.race && !(await this.#overtakingCommit(applier)))
        return { state: 'differs', message: 'It still exists.' }
      return { state: 'applied', message: 'It stays in the cluster.' }
    }
    const { fault, isDeleting, caveat } = await this.#checkObjects(pair, undefined)
    if (fault && isDeleting) return pending(fault)
    if (fault && !(await this.#overtakingCommit(applier)))
      return { state: 'differs', message: `It is gone, but ${fault}`, evidence: fault }
    return { state: 'applied', message: `It is gone.${caveat}`, stopsDependents: 'is deleted' }
  }

  async #judgeAbsence(pair: ApplierPair): Promise<ApplierState> {
    const applier = latestOf(pair)
    if (!applier.parent) return pending('It is not in the cluster.')
    const wait = await this.#waitForOwner(applier.parent, 'create it')
    if (wait) return wait
    if (this.#context.expected.deletionOf(pair))
      return { state: 'applied', message: 'It is gone.', stopsDependents: 'is deleted' }
    const later = await this.#overtakingCommit(applier)
    return later
      ? { state: 'applied', message: `The later commit ${short(later)} removed it.` }
      : { state: 'differs', message: 'It is not in the cluster.' }
  }

  async #judge(pair: ApplierPair): Promise<ApplierState> {
    const applier = latestOf(pair)
    const live = await this.#read(applier.object)
    if (live === 'forbidden') return this.#judgeByObjects(pair, 'Its status could not be read.')
    if (!pair.head) return this.#judgeRemoval(pair, live)
    if (!live) return this.#judgeAbsence(pair)
    const observed = { pair, applier, live, readiness: readinessOf(live) }
    return (
      (await this.#waitForPrerequisites(applier)) ??
      this.#judgeLive({ ...observed, source: await this.#reader.sourceOf(live) })
    )
  }
}

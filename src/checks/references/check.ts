/** The one check that reads the table of references. */
import type { Need } from '../../appliers/kind.ts'
import type { Outcome, SubjectFinding } from '../../compare/entry.ts'
import { needsToDecide } from '../../fleet/presence.ts'
import type { ClusterState, Declared } from '../../fleet/state.ts'
import { uniqueBy } from '../../lib/collections.ts'
import { once } from '../../lib/memo.ts'
import { linesOf } from '../../locate/responsible-line.ts'
import { fluxReferencesOf, isPrerequisite } from '../../manifest/flux-references.ts'
import { isSecretMaker, SECRET_MAKER_KINDS } from '../../manifest/makers.ts'
import { keyOf, refOf } from '../../manifest/object.ts'
import type { Target } from '../../targets/target.ts'
import type { Check } from '../check.ts'
import { entryOf, seesWholeCluster } from '../edits.ts'
import { placedAt } from '../place.ts'
import { grantFor, newMismatches } from './mismatches.ts'
import { outsideSecretsIn } from './outside-secrets.ts'
import { DoubtedUses, needsGrant, type Use } from './uses.ts'
import { absenceFinding, KnownNames, lossFinding, mismatchFinding } from './wording.ts'

/** The variables, values and keys of Flux's kinds are often made by hand. */
const isFluxData = (use: Use): boolean => isPrerequisite(use) && use.ref.group === ''

class ReferenceJudge {
  readonly #state: ClusterState
  readonly #uses: DoubtedUses
  readonly #names: KnownNames

  constructor(state: ClusterState) {
    this.#state = state
    this.#uses = new DoubtedUses(state)
    this.#names = new KnownNames(state)
  }

  #find({ user, ref }: Use, isLacking = false) {
    return this.#state.find('head', user.applier.destination, { ...ref, isLacking })
  }

  /** Bootstrapping makes the root and its source. */
  #isBootstrapped({ ref }: Use): boolean {
    const roots = Object.values(this.#state.roots).flatMap((root) => root?.kustomization ?? [])
    const made = roots.flatMap((root) => [refOf(root), ...fluxReferencesOf(root).map((r) => r.ref)])
    return ref.group !== '' && made.some((own) => keyOf(own) === keyOf(ref))
  }

  /** Whether the named object is one that neither revision brings, as far as they are rendered. */
  #isUnmet(use: Use): boolean {
    const { user, ref } = use
    if (this.#find(use).is === 'present' || this.#isBootstrapped(use)) return false
    if (!isPrerequisite(use) && !seesWholeCluster(this.#state, user)) return false
    return (
      this.#state.find('base', user.applier.destination, { ...ref, isLacking: true }).is !==
      'present'
    )
  }

  /** Whether it would be surprising for the cluster to have the object when Git does not. */
  #isExpectedInGit(use: Use): boolean {
    const { role, user, ref } = use
    if (this.#state.cluster.flavour !== 'flux' || this.#uses.wasUsed(use)) return false
    if (isFluxData(use)) return role === 'valuesFrom' && this.#names.misplaced(use) !== undefined
    if (role !== 'parent') return true
    // A repository without any Gateway leaves them to another.
    const anyGateway = { group: ref.group, kind: ref.kind, isLacking: true }
    return this.#state.find('head', user.applier.destination, anyGateway).is === 'present'
  }

  readonly #outsideSecrets = once(() => outsideSecretsIn(this.#state))

  /** A Secret whose name is like none in Git may well be meant to come from outside. */
  #mayBeOutside(use: Use): boolean {
    return use.ref.kind === 'Secret' && this.#names.hintFor(use) === undefined
  }

  #needsOf(use: Use): Need[] {
    const { kind, name } = use.ref
    if (this.#uses.lossOf(use)) return []
    if (!this.#isUnmet(use)) {
      const isGrantWanted = needsGrant(use) && this.#find(use).is === 'present'
      return isGrantWanted ? needsToDecide(grantFor(this.#state, 'head', use)) : []
    }
    const makers = isFluxData(use) ? SECRET_MAKER_KINDS : []
    const declarers = [{ kind, name }, ...makers.map((maker) => ({ kind: maker, mentions: name }))]
    if (!this.#isExpectedInGit(use)) {
      const isFirstGateway = use.role === 'parent' && !this.#uses.wasUsed(use)
      return isFirstGateway ? [{ kind }] : declarers
    }
    const presence = this.#find(use)
    if (presence.is !== 'absent') return needsToDecide(presence)
    if (this.#mayBeOutside(use)) return this.#outsideSecrets().needs
    // Any object of a Flux kind may have the name that was meant.
    return isPrerequisite(use) && !isFluxData(use) ? [{ kind }] : []
  }

  needs(): Need[] {
    return [...this.#uses.needs(), ...this.#uses.all().flatMap((use) => this.#needsOf(use))]
  }

  #ofLoss(use: Use, loss: Declared, outcome: Outcome): SubjectFinding[] {
    const action = entryOf(outcome, loss)?.action
    // An ExternalSecret that is given another target deletes its former one.
    const isGone = action === 'deleted' || (action === 'drifted' && isSecretMaker(loss.object))
    if (!isGone || isPrerequisite(use) || !this.#isNotBrought(use)) return []
    const source = loss.applied.locate && linesOf(this.#state.workspace.revisions).ofRemoved(loss)
    const finding = { ...lossFinding(use, this.#names), source }
    return [placedAt(this.#state, use.user, finding, use.path)]
  }

  async #ofAbsence(use: Use, target: Target): Promise<SubjectFinding[]> {
    const { user, ref, apiVersion, path } = use
    const isAbsent = this.#isExpectedInGit(use) && this.#find(use).is === 'absent'
    if (!isAbsent && !isPrerequisite(use)) return []
    const isOwnCluster = user.applier.destination === undefined
    const isInCluster = isOwnCluster ? await target.has?.(apiVersion, ref) : undefined
    const isCertain = isInCluster === false && this.#isNotBrought(use)
    if (isInCluster || !(isAbsent || isCertain)) return []
    if (!isCertain && this.#mayBeOutside(use) && this.#outsideSecrets().isHabit) return []
    return [placedAt(this.#state, user, absenceFinding(use, this.#names, isCertain), path)]
  }

  #isNotBrought(use: Use): boolean {
    return this.#find(use, true).is === 'absent'
  }

  async #findingsOf(use: Use, outcome: Outcome, target: Target): Promise<SubjectFinding[]> {
    const loss = this.#uses.lossOf(use)
    if (loss) return this.#ofLoss(use, loss, outcome)
    if (this.#isUnmet(use)) return this.#ofAbsence(use, target)
    return newMismatches(this.#state, use).map((mismatch) => {
      const path = mismatch.is === 'no-part' ? mismatch.part.path : use.path
      return placedAt(this.#state, use.user, mismatchFinding(use, mismatch), path)
    })
  }

  async findings(outcome: Outcome, target: Target): Promise<SubjectFinding[]> {
    const found = this.#uses.all().map((use) => this.#findingsOf(use, outcome, target))
    // An object may name the same thing in many places.
    return uniqueBy((await Promise.all(found)).flat(), ({ subject, message }) =>
      [subject?.destination, subject && keyOf(subject.ref), message].join(),
    )
  }
}

export const brokenReferences: Check = {
  needs: (state) => new ReferenceJudge(state).needs(),
  run: (state, outcome, target) => new ReferenceJudge(state).findings(outcome, target),
}

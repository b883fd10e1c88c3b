/** The findings about references, with what was probably meant. */
import type { ClusterState, Declared } from '../../fleet/state.ts'
import { groupBy } from '../../lib/collections.ts'
import { cached } from '../../lib/memo.ts'
import { nearestName } from '../../lib/nearest-name.ts'
import { SOURCE_GROUP } from '../../manifest/flux.ts'
import { isPrerequisite } from '../../manifest/flux-references.ts'
import { isFluxGroup, isMisplaced, madeBy } from '../../manifest/makers.ts'
import { idOf, namespaceOf, refOf, withoutHashSuffix } from '../../manifest/object.ts'
import type { ReferenceRole } from '../../manifest/references.ts'
import type { ProblemCode } from '../../plan/codes.ts'
import { errorFinding, type Finding, warning } from '../../plan/finding.ts'
import { suggesterOf } from '../suggestions.ts'
import type { Mismatch } from './mismatches.ts'
import type { Use } from './uses.ts'

const MOST_LISTED = 6

/** What follows where Flux itself succeeds. Any other role is a field of one of Flux's kinds. */
const OUTAGES: Partial<Record<ReferenceRole, string>> = {
  pod: 'its next pods will not start',
  backend: 'its traffic will not arrive',
  parent: 'that Gateway will not serve it',
  certificate: 'its listener will not serve TLS',
}
const STALLS: Partial<Record<ReferenceRole, string>> = {
  dependsOn: 'will wait for ever',
  healthChecks: 'will never become ready',
}

const codeOf = ({ role }: Use): ProblemCode =>
  role in OUTAGES ? 'dangling-reference' : 'unknown-reference'

const consequenceOf = ({ role, user }: Use): string =>
  OUTAGES[role] ?? `this ${user.object.kind} ${STALLS[role] ?? 'will fail'}`

const needOf = ({ role, user, ref }: Use): string =>
  role in OUTAGES ? `This ${user.object.kind} needs ${idOf(ref)}` : `${role} names ${idOf(ref)}`

/** The names that the head gives to objects, for telling what a reference was meant to say. */
export class KnownNames {
  readonly #state: ClusterState
  readonly #byName = new Map<string | undefined, Map<string, Declared[]>>()
  readonly #suggesters = new Map<string, (name: string) => string | undefined>()

  constructor(state: ClusterState) {
    this.#state = state
  }

  /** The objects of any kind and namespace that have the name, with or without a hash. */
  #namesakes({ user, ref }: Use): Declared[] {
    const { destination } = user.applier
    const index = cached(this.#byName, destination, () =>
      groupBy(this.#state.landingOn('head', destination), ({ object }) =>
        withoutHashSuffix(madeBy(object).name),
      ),
    )
    return (index.get(ref.name) ?? []).filter((declared) => declared !== user)
  }

  /** The wanted object as Git has it: in another namespace, or under a hashed name. */
  misplaced(use: Use): Declared | undefined {
    const found = this.#namesakes(use).filter(({ object }) => isMisplaced(object, use.ref))
    return found.find(({ object }) => namespaceOf(object) === use.ref.namespace) ?? found[0]
  }

  #nearest({ user, ref }: Use): string | undefined {
    const { destination } = user.applier
    const suggest = cached(this.#suggesters, [destination, ref.kind, ref.namespace].join(), () =>
      suggesterOf(
        this.#state
          .landingOn('head', destination)
          .map(({ object }) => madeBy(object))
          .filter(({ kind, namespace }) => kind === ref.kind && namespace === ref.namespace)
          .map(({ name }) => name),
      ),
    )
    const nearest = suggest(ref.name)
    const isHolder = ref.kind === user.object.kind && nearest === user.object.metadata.name
    return isHolder ? undefined : nearest
  }

  #otherKindHint(use: Use): string | undefined {
    const { role, ref } = use
    const other = this.#namesakes(use)
      .map(({ object }) => refOf(object))
      .find(
        ({ group, namespace }) =>
          namespace === ref.namespace &&
          isFluxGroup(group) &&
          (group === SOURCE_GROUP) === (ref.group === SOURCE_GROUP),
      )
    if (other && role === 'dependsOn')
      return (
        `That name belongs to a ${other.kind}, but a ${ref.kind} can depend only on a ` +
        `${ref.kind}.`
      )
    return other && ref.group === SOURCE_GROUP
      ? `Did you mean the ${other.kind} of that name?`
      : undefined
  }

  hintFor(use: Use): string | undefined {
    const { kind, group, namespace } = use.ref
    const misplaced = this.misplaced(use)
    const found = misplaced && madeBy(misplaced.object)
    if (found && found.namespace === namespace)
      return (
        `kustomize renames it to ${found.name}, and not this reference. Set ` +
        'disableNameSuffixHash, or add a nameReference for this field under configurations.'
      )
    if (found && group !== '') return `Did you mean the one in the namespace ${found.namespace}?`
    const otherKind = this.#otherKindHint(use)
    if (otherKind) return otherKind
    const meant = this.#nearest(use)
    if (meant) return `Did you mean ${meant}?`
    return (
      found &&
      `Git has a ${kind} of that name in the namespace ${found.namespace}, but it is looked ` +
        `for in ${namespace}.`
    )
  }
}

/** `isCertain`: a live cluster lacks the object too. */
export function absenceFinding(use: Use, names: KnownNames, isCertain: boolean): Finding {
  const message = isCertain
    ? `${needOf(use)}, which neither Git nor the cluster has, so ${consequenceOf(use)}.`
    : `${needOf(use)}, which nothing in Git makes. Unless the cluster has it, ` +
      `${consequenceOf(use)}.`
  const remedy = names.hintFor(use) ?? `Correct the name, or declare the ${use.ref.kind}.`
  const level = isCertain && isPrerequisite(use) ? errorFinding : warning
  return level(codeOf(use), message, { remedy })
}

export function lossFinding(use: Use, names: KnownNames): Finding {
  const { user, ref } = use
  const message =
    `${idOf(refOf(user.object))} still needs ${idOf(ref)}, which this change deletes, so ` +
    `${consequenceOf(use)}.`
  const advice = `Keep the ${ref.kind}, or change the ${user.object.kind} too.`
  return warning(codeOf(use), message, { remedy: [names.hintFor(use), advice].join(' ').trim() })
}

function describe(use: Use, mismatch: Mismatch): [fault: string, remedy: string] {
  const { user, ref } = use
  const namespace = namespaceOf(user.object)
  if (mismatch.is === 'not-granted')
    return [
      `${needOf(use)}, and no ReferenceGrant in ${ref.namespace} allows that`,
      `Add a grant there, from the kind ${user.object.kind} in ${namespace} to the kind ` +
        `${ref.kind}.`,
    ]
  if (mismatch.is === 'not-admitted')
    return [
      `${needOf(use)}, whose listener takes no routes from other namespaces`,
      `Set allowedRoutes.namespaces.from on the listener, or move the route to ${ref.namespace}.`,
    ]
  const { part, offered } = mismatch
  const meant = /^\d+$/.test(part.value) ? undefined : nearestName(part.value, offered)
  const listed =
    offered.slice(0, MOST_LISTED).join(', ') + (offered.length > MOST_LISTED ? ', …' : '')
  return [
    `This ${user.object.kind} needs the ${part.type} ${part.value}, which ${idOf(ref)} does ` +
      'not have',
    meant ? `Did you mean ${meant}?` : `Add that ${part.type}, or use one of: ${listed}.`,
  ]
}

export function mismatchFinding(use: Use, mismatch: Mismatch): Finding {
  const [fault, remedy] = describe(use, mismatch)
  return warning(codeOf(use), `${fault}, so ${consequenceOf(use)}.`, { remedy })
}

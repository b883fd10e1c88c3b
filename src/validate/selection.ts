import { type ApplierPair, hasFailed } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { groupBy } from '../lib/collections.ts'
import { isCrd, isNamespace } from '../manifest/object.ts'
import { judgeByGit } from '../targets/git.ts'
import { type ObjectPair, pairWithBase } from '../targets/target.ts'
import { RuleChanges } from './rule-changes.ts'
import { onlyMovesVersions } from './version-moves.ts'

/** An object that a server is asked about. */
export interface Question extends ObjectPair {
  isEdited: boolean
  /** The change alters a definition, a policy or a Namespace label that applies to the object. */
  hasNewRules: boolean
  /** The same for the object's pods, to which quotas and LimitRanges apply too. */
  hasNewRulesForPods: boolean
}

function appliedObjects(state: ClusterState, pair: ApplierPair): ObjectPair[] {
  const { base, head } = pair
  const isBaseUnknown = base?.result?.failures.some(({ level }) => level === 'unchecked')
  if (!head || hasFailed(head) || head.policy.suspended || isBaseUnknown) return []
  return state
    .objectsOf(head)
    .filter(({ applied }) => !applied.refusal && !applied.hasUnknownData)
    .map((declared) => pairWithBase(state, pair, declared))
}

/** What to ask about the objects that land on one destination. */
export interface Questionnaire {
  destination: string | undefined
  questions: Question[]
  rules: RuleChanges
}

/**
 * Chooses the edited objects, and those whose rules change. For a throwaway target, which also
 * compares, every edit counts, and the other objects of the affected appliers are asked too.
 */
export function select(state: ClusterState, isTarget: boolean): Questionnaire[] {
  const { all } = state.workspace
  const everything = [...state.appliers.values()].flatMap((pair) => appliedObjects(state, pair))
  return [...groupBy(everything, ({ head }) => head.applier.destination)].map(
    ([destination, landing]) => {
      const isAffected = ({ pair }: ObjectPair): boolean => pair.reasons.length > 0
      const edits = landing.filter((each) => isAffected(each) && judgeByGit(each).action)
      const edited = new Set(edits)
      const rules = new RuleChanges(state, destination, edits)
      const candidates = landing.map((each): Question => {
        const { applier, applied, object } = each.head
        // A release sends its objects again only when it is upgraded.
        const isSentAgain =
          edited.has(each) ||
          (applier.policy.trigger === 'interval' &&
            !applier.policy.apply.whySkipped(applied, each.base?.object, false))
        return {
          ...each,
          isEdited: edited.has(each),
          hasNewRules: isSentAgain && rules.affect(object),
          hasNewRulesForPods: (edited.has(each) || !applied.hook) && rules.affectPodsOf(object),
        }
      })
      const isGoverned = (each: Question): boolean => each.hasNewRules || each.hasNewRulesForPods
      const needsServer = (each: Question): boolean =>
        all || isGoverned(each) || (each.isEdited && (isTarget || !onlyMovesVersions(each)))
      const isAsked = (each: Question): boolean =>
        each.isEdited ||
        isGoverned(each) ||
        (isAffected(each) && (all || (isTarget && !isFirstStage(each))))
      const questions = candidates.some(needsServer) ? candidates.filter(isAsked) : []
      return { destination, questions, rules }
    },
  )
}

/** Other objects need these, so a server is asked about them before they are stored. */
export const isFirstStage = ({ head }: ObjectPair): boolean =>
  isCrd(head.object) || isNamespace(head.object)

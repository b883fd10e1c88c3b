/** Whether a repository leaves the Secrets of its applications to be made by hand or elsewhere. */
import type { Need } from '../../appliers/kind.ts'
import { mentions } from '../../fleet/mentions.ts'
import { isOpaque, needAll, needsToDecide } from '../../fleet/presence.ts'
import type { ClusterState } from '../../fleet/state.ts'
import { uniqueBy } from '../../lib/collections.ts'
import { idOf } from '../../manifest/object.ts'
import { usesOf } from './uses.ts'

/** How many untouched Kustomizations are built to see where their Secrets come from. */
const SAMPLES = 3

/** `isHabit` holds if pods of the base already need a Secret that Git does not make. */
export function outsideSecretsIn(state: ClusterState): { isHabit: boolean; needs: Need[] } {
  const uses = state
    .landingOn('base', undefined)
    .flatMap(usesOf)
    .filter(({ role, ref }) => role === 'pod' && ref.kind === 'Secret')
    .filter(({ ref }) => !state.workspace.vault.hasTokens(idOf(ref)))
  const presences = uniqueBy(uses, ({ ref }) => idOf(ref)).map(({ ref }) =>
    state.find('base', undefined, ref),
  )
  if (presences.some(({ is }) => is === 'absent')) return { isHabit: true, needs: [] }

  const untouched = [...state.appliers.values()].flatMap(({ head, reasons }) =>
    head && reasons.length === 0 ? head : [],
  )
  const samples = untouched
    .filter((applier) => !isOpaque(applier) && !applier.outlook.mayNest())
    .filter((applier) => ['secretRef', 'secretKeyRef'].some((word) => mentions(applier, word)))
    .slice(0, SAMPLES)
  const children = untouched.filter(({ parent }) => samples.some(({ key }) => key === parent?.key))
  const undecided = presences.filter(({ is }) => is === 'unknown').slice(0, SAMPLES)
  return {
    isHabit: false,
    needs: [...needAll([...samples, ...children]), ...undecided.flatMap(needsToDecide)],
  }
}

import { newImagesIn } from '../checks/new-images.ts'
import { type Applier, lineageOf, placeOf } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { isImageName } from '../manifest/images.ts'
import type { Place, Plan } from '../plan/plan.ts'
import { Masker } from '../secrets/masker.ts'
import { Vault } from '../secrets/vault.ts'
import { resolveName } from './inspect.ts'
import type { Run } from './settings.ts'

type Covers = (place: Place & { appliedBy?: string[] | undefined }) => boolean

/** An applier covers its own object, what it applies, and what its releases render. */
function coverageOf(state: ClusterState, chosen: readonly Applier[]): Covers {
  const show = (text: string): string => state.workspace.vault.display(text)
  const own = chosen.filter((applier) => {
    const pair = state.appliers.get(applier.key)
    return pair?.head === applier || pair?.base === applier
  })
  return ({ id, kustomization, release, appliedBy = [] }) =>
    own.some(({ kind, ...applier }) => {
      if (id === show(applier.id)) return true
      if (kind.placeField === 'kustomization') return kustomization === show(applier.name)
      if (kind.placeField === 'release') return release === show(applier.name)
      return appliedBy.includes(show(applier.id))
    })
}

/** A name that holds a secret or an unknown variable cannot be pulled, and is left out. */
function imagesOf(state: ClusterState, covers: Covers): string[] {
  const { vault } = state.workspace
  const [masker, secrets] = [new Masker(vault), vault.plaintexts()]
  return newImagesIn(state)
    .filter(({ user: { applier } }) => covers({ ...placeOf(applier), appliedBy: [applier.id] }))
    .map(({ image }) => image)
    .filter((image) => isImageName(image) && masker.manifest(image, secrets).manifest === image)
}

/** Adds the images, and drops all that the named appliers do not cover. */
export async function narrowPlan(
  plan: Plan,
  states: readonly ClusterState[],
  only: readonly string[],
  settings: Omit<Run, 'vault'>,
): Promise<Plan> {
  const chosen: Applier[] = []
  for (const name of only)
    chosen.push(...(await resolveName({ ...settings, vault: new Vault() }, states, name, false)))
  const coverage = new Map(
    states.map((state) => [
      state.cluster.path,
      only.length > 0 ? coverageOf(state, chosen) : () => true,
    ]),
  )
  const covers: Covers = (place) => coverage.get(place.cluster ?? '')?.(place) ?? false
  const found = states.flatMap((state) =>
    imagesOf(state, (place) => covers({ ...place, cluster: state.cluster.path })),
  )
  const images = [...new Set(found)].sort()
  if (only.length === 0) return { ...plan, images }

  // A finding about a whole cluster, or about a parent that fails, bears on the named appliers too.
  const ancestors = new Set(chosen.flatMap((applier) => lineageOf(applier).map(({ name }) => name)))
  const matters = (problem: Place): boolean =>
    problem.kustomization === undefined || covers(problem)
  const stopsChosen = ({ kustomization = '', release }: Place): boolean =>
    release === undefined && ancestors.has(kustomization)
  return {
    ...plan,
    only: [...only],
    images,
    changes: plan.changes.filter(covers),
    untouched: plan.untouched.filter(covers),
    errors: plan.errors.filter((problem) => matters(problem) || stopsChosen(problem)),
    warnings: plan.warnings.filter(matters),
    unchecked: plan.unchecked.filter(matters),
  }
}

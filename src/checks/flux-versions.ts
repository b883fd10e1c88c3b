import type { ClusterState } from '../fleet/state.ts'
import type { Side } from '../lib/sides.ts'

/** The newest minor release of Flux 2 whose definitions flux-plan knows. */
export const NEWEST_FLUX = 9

/** The API versions that each minor release of Flux 2 stopped serving. */
const WITHDRAWN: [minor: number, apis: string[]][] = [
  [
    7,
    [
      'source/v1beta1',
      'kustomize/v1beta1',
      'helm/v2beta1',
      'image/v1beta1',
      'notification/v1beta1',
    ],
  ],
  [8, ['source/v1beta2', 'kustomize/v1beta2', 'helm/v2beta2']],
  [9, ['image/v1beta2', 'notification/v1beta2']],
]

/** The minor release of Flux 2 that the repository pins. Undefined for a range such as `2.x`. */
export function minorOf({ roots }: ClusterState, side: Side): number | undefined {
  const minor = /^[v~]?2\.(\d+)/.exec(roots[side]?.fluxVersion ?? '')?.[1]
  return minor === undefined ? undefined : Number(minor)
}

/** The APIs that the change's upgrade of Flux withdraws, whether or not Git holds the CRDs. */
export function withdrawnByUpgrade(state: ClusterState): string[] {
  const [from = Infinity, to = -Infinity] = [minorOf(state, 'base'), minorOf(state, 'head')]
  return withdrawnBetween(from, to)
}

/** The APIs that the head's pinned version of Flux no longer serves. */
export const withdrawnAtHead = (state: ClusterState): string[] =>
  withdrawnBetween(0, minorOf(state, 'head') ?? 0)

function withdrawnBetween(from: number, to: number): string[] {
  return WITHDRAWN.filter(([minor]) => from < minor && minor <= to)
    .flatMap(([, apis]) => apis)
    .map((api) => api.replace('/', '.toolkit.fluxcd.io/'))
}

import { referenceIn, SOURCE_GROUP } from '../manifest/flux.ts'
import { at, type Json, listAt, textAt } from '../manifest/json.ts'
import type { KubeObject, ObjectRef } from '../manifest/object.ts'

// Flux's objects share these status fields (fluxcd/pkg, apis/meta/conditions.go).

/** What a controller last said of an object. */
export interface Readiness {
  /** `unanswered` while the controller is at work, or has not seen the latest spec. */
  is: 'ready' | 'failing' | 'unanswered'
  reason: string
  /** The controller's own words, which may quote a secret. */
  message: string
  /** The controller has given up until the spec or the source changes. */
  isStalled: boolean
  /** Ready is false, if only for an earlier spec. A suspension freezes that condition. */
  wasFailing: boolean
  /** In milliseconds, or NaN. */
  since: number
}

export const WAITS_FOR_DEPENDENCY = 'DependencyNotReady'
const STILL_AT_WORK = ['Progressing', 'HealthCheckCanceled']

export function readinessOf(live: KubeObject): Readiness {
  const conditionOf = (type: string): Json | undefined =>
    listAt(live, 'status', 'conditions').find((condition) => at(condition, 'type') === type)
  const isCurrent = (condition: Json | undefined): boolean => {
    const observed = at(condition, 'observedGeneration') ?? at(live, 'status', 'observedGeneration')
    return (observed ?? live.metadata.generation) === live.metadata.generation
  }
  const [ready, stalled] = [conditionOf('Ready'), conditionOf('Stalled')]
  const isStalled = at(stalled, 'status') === 'True' && isCurrent(stalled)
  const told = isStalled && at(ready, 'status') !== 'False' ? stalled : ready
  const details = {
    reason: textAt(told, 'reason') ?? '',
    message: textAt(told, 'message') ?? '',
    isStalled,
    wasFailing: isStalled || at(ready, 'status') === 'False',
    since: Date.parse(textAt(told, 'lastTransitionTime') ?? ''),
  }
  if (isStalled) return { is: 'failing', ...details }
  const status = isCurrent(ready) ? at(ready, 'status') : undefined
  if (status === 'True') return { is: 'ready', ...details }
  const isFailing = status === 'False' && !STILL_AT_WORK.includes(details.reason)
  return { is: isFailing ? 'failing' : 'unanswered', ...details }
}

/** The source that hands an applier its artifact. For a release that may be a HelmChart. */
export function artifactSourceOf(live: KubeObject): ObjectRef | undefined {
  const reference = at(live, 'spec', 'chartRef') ?? at(live, 'spec', 'sourceRef')
  if (reference) return { group: SOURCE_GROUP, ...referenceIn(live, reference) }
  const [namespace, name] = textAt(live, 'status', 'helmChart')?.split('/') ?? []
  return name ? { group: SOURCE_GROUP, kind: 'HelmChart', namespace, name } : undefined
}

/** Whether the applier's last attempt was with the artifact that its source has now. */
export function hasTriedArtifact(live: KubeObject, source: KubeObject): boolean {
  const revision = textAt(source, 'status', 'artifact', 'revision')
  const digest = textAt(live, 'status', 'lastAttemptedRevisionDigest')
  if (revision === undefined) return false
  return digest ? revision.endsWith(digest) : revision === attemptedRevision(live)
}

function attemptedRevision(live: KubeObject): string | undefined {
  return (
    textAt(live, 'status', 'lastAttemptedRevision') ?? textAt(live, 'status', 'lastAppliedRevision')
  )
}

/** The commit in `main@sha1:COMMIT`, in the older `main/COMMIT`, or in a bare `COMMIT`. */
function commitIn(revision: string | undefined): string | undefined {
  return /(?:^|sha1:|\/)([0-9a-f]{40})$/.exec(revision ?? '')?.[1]
}

/** The commit that a source's artifact was made from, if the artifact names one. */
export function commitOfArtifact(source: KubeObject | undefined): string | undefined {
  const artifact = at(source, 'status', 'artifact')
  return (
    commitIn(textAt(source, 'status', 'observedSourceArtifactRevision')) ??
    commitIn(textAt(artifact, 'metadata', 'org.opencontainers.image.revision')) ??
    commitIn(textAt(artifact, 'revision'))
  )
}

/** The commit that an applier last applied with success, if its status names one. */
export function appliedCommit(live: KubeObject): string | undefined {
  return (
    commitIn(textAt(live, 'status', 'lastAppliedOriginRevision')) ??
    commitIn(textAt(live, 'status', 'lastAppliedRevision'))
  )
}

/** The commit that an applier last tried, if its status or its source names one. */
export function attemptedCommit(
  live: KubeObject,
  source: KubeObject | undefined,
): string | undefined {
  const ofSource = source && hasTriedArtifact(live, source) ? commitOfArtifact(source) : undefined
  return ofSource ?? commitIn(attemptedRevision(live))
}

// People merge a routine plan with nobody looking, so every field of it must be explained.
import { groupBy } from '../lib/collections.ts'
import { isEqual } from '../manifest/json.ts'
import { type Bump, bumpsIn, changesSecret, isRespelling, ownFields } from './bumps.ts'
import { chartChangeToReview } from './chart-changes.ts'
import { nameOf } from './ids.ts'
import type { Change, FieldChange, Plan, Untouched } from './plan.ts'
import { isMetadata, repeatsOneOf } from './repeats.ts'
import { upgradesIn } from './upgrades.ts'
import { type Step, splitDigest, stepBetween } from './version-step.ts'

/** What keeps a version bump from being routine. */
export interface Obstacle {
  cluster: string
  id: string
  /** Absent if the object as a whole is the obstacle. */
  path?: string | undefined
  /** A clause, such as "the new chart brings a new Job". */
  why: string
}

interface Explanations {
  /** The release's only changed inputs are versions, so its chart accounts for what it renders. */
  followsChart(entry: Change | Untouched): boolean
  /** The first field of a change that is no version, and neither repeats nor follows one. */
  unexplainedField(change: Change): FieldChange | undefined
}

const BIG_STEPS: Partial<Record<Step, string>> = {
  major: 'is a major version',
  downgrade: 'is a downgrade',
  other: 'is no step forward within one image and variant',
}
const CHECKSUM = /annotations.*(checksum|hash)/i

const isSmallStep = ({ step }: Bump): boolean => BIG_STEPS[step] === undefined
const keyOf = ({ cluster }: { cluster: string }, id: string | undefined): string =>
  `${cluster} ${id}`

/**
 * A version in a generated ConfigMap changes its name. Makes a test for fields that follow that.
 */
function renamesOneOf(changes: readonly Change[]): (fields: FieldChange[]) => boolean {
  const newNames = new Map(
    changes.flatMap(({ id, replaces }) => (replaces ? [[nameOf(replaces), nameOf(id)]] : [])),
  )
  const renamed = (text: string): string =>
    text.replace(/[a-z\d.-]+/g, (word) => newNames.get(word) ?? word)
  return (fields) => {
    const valuesOn = (side: 'before' | 'after'): string[] =>
      fields
        .filter((field) => field[side] !== undefined)
        .map((field) => JSON.stringify([field.path, field[side]]))
    return (
      !fields.some(changesSecret) &&
      isEqual(valuesOn('before').map(renamed).sort(), valuesOn('after').sort())
    )
  }
}

/** The keys of the appliers with a changed input that is neither a version field nor metadata. */
function appliersWithOtherInputs(
  changes: readonly Change[],
  versions: Set<FieldChange>,
): Set<string> {
  const isOtherInput = (field: FieldChange): boolean =>
    !versions.has(field) && !isMetadata(field) && !isRespelling(field)
  return new Set(
    changes
      .filter((change) => ownFields(change).some(isOtherInput))
      .flatMap((change) => [change.id, ...(change.feeds ?? [])].map((id) => keyOf(change, id))),
  )
}

function explanationsOf(changes: readonly Change[], bumps: readonly Bump[]): Explanations {
  const versions = new Set(bumps.map(({ field }) => field))
  const bumpsOf = groupBy(bumps, ({ change }) => keyOf(change, change.id))
  const withOtherInputs = appliersWithOtherInputs(changes, versions)
  const clustersWithNewSource = new Set(
    bumps
      .filter(({ of, change }) => of === 'source' || change.id.startsWith('HelmChart/'))
      .map(({ change }) => change.cluster),
  )
  const repeatsBump = repeatsOneOf(bumps)
  const onlyRenames = renamesOneOf(changes)
  return {
    followsChart(entry) {
      const release = keyOf(entry, `HelmRelease/${entry.release}`)
      const { chartSource, chartEdited }: Partial<Change> = entry
      if (entry.release === undefined || chartEdited || withOtherInputs.has(release)) return false
      const own = bumpsOf.get(release) ?? []
      // Untouched objects and older saved plans do not say where the chart comes from.
      if (!chartSource) return own.length > 0 || clustersWithNewSource.has(entry.cluster)
      if (bumpsOf.has(keyOf(entry, chartSource)) || own.some(({ of }) => of === 'chart'))
        return true
      // Only images move. A chart from Git may still have changed, where a packaged one cannot.
      return own.length > 0 && /^(OCI|Helm)Repository\//.test(chartSource)
    },
    unexplainedField(change) {
      const isChecksum = ({ path }: FieldChange): boolean =>
        change.release !== undefined && CHECKSUM.test(path)
      const rest = ownFields(change)
        .filter((field) => !versions.has(field) || field.after === undefined)
        .filter(
          (field) => !isRespelling(field) && !isChecksum(field) && !repeatsBump(change, field),
        )
      if (onlyRenames(rest)) return undefined
      return rest.find((field) => !onlyRenames([field]))
    },
  }
}

function obstacleInBump(
  { change, field, of, from, to, step }: Bump,
  helm: boolean,
): Obstacle | undefined {
  const place = { cluster: change.cluster, id: change.id, path: field.path }
  const shown = (version: string): string => splitDigest(version).tag || 'a digest'
  if (BIG_STEPS[step]) return { ...place, why: `${shown(from)} to ${shown(to)} ${BIG_STEPS[step]}` }
  if (of !== 'source') return undefined
  const chart = change.chartVersions
  const ofChart = chart && BIG_STEPS[stepBetween(chart.from, chart.to)]
  if (ofChart)
    return { ...place, why: `the chart's step from ${chart.from} to ${chart.to} ${ofChart}` }
  const hasVersion = ownFields(change).some(({ path }) => path !== field.path)
  const isBlind = step === 'digest' && !helm && !hasVersion
  return isBlind ? { ...place, why: 'no chart was read to see what the digest holds' } : undefined
}

function obstacleInChange(change: Change, explanations: Explanations): Obstacle | undefined {
  const { cluster, id, action, risks, blocked, replaces, replacedBy } = change
  const risk = risks.find((each) => each !== 'restart')
  if (risk) return { cluster, id, why: `it has the risk ${risk}` }
  if (blocked) return { cluster, id, why: 'something may hold it up' }
  if (explanations.followsChart(change)) {
    const toReview = chartChangeToReview(change)
    return toReview && { cluster, id, path: toReview.path, why: `the chart ${toReview.why}` }
  }
  if (action !== 'drifted' && !replaces && !replacedBy)
    return { cluster, id, why: `it is ${action}` }
  const field = explanations.unexplainedField(change)
  return field && { cluster, id, path: field.path, why: 'no version step explains it' }
}

/**
 * Undefined if no version moves by a small step. Otherwise, all that keeps that from being routine.
 */
function obstaclesIn(plan: Plan): Obstacle[] | undefined {
  const changes = plan.changes.filter(({ cause }) => cause === 'change')
  const bumps = bumpsIn(changes)
  const smallSteps = bumps.filter(isSmallStep)
  if (smallSteps.length === 0) return undefined
  const explanations = explanationsOf(changes, smallSteps)
  return [
    ...bumps.flatMap((bump) => obstacleInBump(bump, plan.helm !== false) ?? []),
    ...upgradesIn(changes).map(({ change: { cluster, id }, name }) => ({
      cluster,
      id,
      why: `it upgrades ${name}`,
    })),
    ...changes.flatMap((change) => obstacleInChange(change, explanations) ?? []),
    ...plan.untouched
      .filter((entry) => !explanations.followsChart(entry))
      .map(({ cluster, id }) => ({
        cluster,
        id,
        why: 'it has an edit that Flux does not apply yet',
      })),
  ]
}

/** Whether only versions move, by small steps, and those steps explain every other change. */
export const isRoutine = (plan: Plan): boolean => obstaclesIn(plan)?.length === 0

/** For a plan that holds a small version step and is not routine, the first reason. */
export const whyNotRoutine = (plan: Plan): Obstacle | undefined => obstaclesIn(plan)?.[0]

import { groupBy } from '../lib/collections.ts'
import { isEqual } from '../manifest/json.ts'
import { type Bump, bumpsIn, changesSecret, ownFields, repeatsOneOf } from './bumps.ts'
import { nameOf } from './ids.ts'
import type { Change, FieldChange, Untouched } from './plan.ts'

const isSmallStep = ({ step }: Bump): boolean => step === 'forward' || step === 'digest'

/**
 * A chart may swap an image or its variant as it likes, but a major version or a downgrade inside
 * it still counts.
 */
function isAcceptable(bump: Bump): boolean {
  return isSmallStep(bump) || (bump.step === 'other' && bump.change.release !== undefined)
}

/** Tells what a bumped chart renders from what an edit to a chart in this repository does. */
function followsOneOf(bumps: readonly Bump[]): (entry: Change | Untouched) => boolean {
  const bumpsOf = groupBy(bumps, ({ change }) => `${change.cluster} ${change.id}`)
  const sources = bumps.filter(
    ({ of, change }) => of === 'source' || change.id.startsWith('HelmChart/'),
  )
  const clustersWithNewSources = new Set(sources.map(({ change }) => change.cluster))
  return (entry) => {
    const { cluster, release } = entry
    if (release === undefined) return false
    const ofRelease = bumpsOf.get(`${cluster} HelmRelease/${release}`) ?? []
    const chartSource = 'chartSource' in entry ? entry.chartSource : undefined
    // An older saved plan does not say where a chart comes from.
    if (!chartSource) return ofRelease.length > 0 || clustersWithNewSources.has(cluster)
    if (bumpsOf.has(`${cluster} ${chartSource}`) || ofRelease.some(({ of }) => of === 'chart'))
      return true
    // Only the release's images move. That explains all, unless its chart is made of files that may
    // have been edited.
    return ofRelease.length > 0 && /^(OCI|Helm)Repository\//.test(chartSource)
  }
}

/**
 * A version in a generated ConfigMap changes its name. Makes a test for fields that do no more than
 * follow that.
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

/**
 * Whether only versions move, forward and within their major version, with no risk but a restart.
 */
export function isRoutine(changes: readonly Change[], untouched: readonly Untouched[]): boolean {
  const bumps = bumpsIn(changes)
  if (!bumps.some(isSmallStep) || !bumps.every(isAcceptable)) return false
  if (changes.some(({ risks, blocked }) => blocked || risks.some((risk) => risk !== 'restart')))
    return false

  const smallSteps = bumps.filter(isSmallStep)
  const versionFields = new Set(smallSteps.map(({ field }) => field))
  const repeatsBump = repeatsOneOf(smallSteps)
  const onlyRenames = renamesOneOf(changes)
  const onlyMovesVersions = (change: Change): boolean => {
    const isAltered =
      change.action === 'drifted' ||
      change.replaces !== undefined ||
      change.replacedBy !== undefined
    return (
      isAltered &&
      onlyRenames(
        ownFields(change).filter((field) => !versionFields.has(field) && !repeatsBump(field)),
      )
    )
  }
  const followsBump = followsOneOf(smallSteps)
  return (
    changes.every((change) => followsBump(change) || onlyMovesVersions(change)) &&
    untouched.every(followsBump)
  )
}

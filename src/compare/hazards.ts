import { type Applier, whereIs } from '../fleet/applier.ts'
import { groupBy, sortBy } from '../lib/collections.ts'
import { idOf } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import { plural } from '../plan/verdict.ts'
import type { Deletion, Hazard } from './deletion.ts'
import type { SubjectFinding } from './entry.ts'
import { isBetweenReleases } from './moves.ts'
import { holdsData } from './risks.ts'

/** What one cause deletes. */
interface HazardLoss {
  /** "X and 2 more objects", with what holds data first. */
  objects: string
  /** What then becomes of them, as a clause. */
  fate: string
  comesBack: boolean
  isRace: boolean
}

const titleOf = ({ object, name }: Applier): string => `${object.kind} ${name}`
const isData = ({ ref, current }: Deletion): boolean => holdsData(ref.kind, current)

function describeLoss(
  deletions: readonly Deletion[],
  comesBack: (deletion: Deletion) => boolean,
): HazardLoss {
  const [first, ...rest] = sortBy(
    deletions,
    (deletion) => `${isData(deletion) ? 0 : 1}${idOf(deletion.ref)}`,
  ) as [Deletion, ...Deletion[]]
  const [objects, them] =
    rest.length > 0
      ? [`${idOf(first.ref)} and ${plural(rest.length, 'more object')}`, 'them']
      : [idOf(first.ref), 'it']
  const again = `Flux then makes ${them} again${isData(first) ? ', without the data' : ''}`
  return {
    objects,
    fate: comesBack(first) ? again : `Nothing makes ${them} again`,
    comesBack: comesBack(first),
    isRace: deletions.some(({ race }) => race),
  }
}

function ofOldSpec(
  applier: Applier,
  { objects, fate, comesBack, isRace }: HazardLoss,
): SubjectFinding {
  const { trigger, advice } = applier.policy
  const isPeriodic = trigger === 'interval'
  const meeting = isPeriodic
    ? `${isRace ? 'may run' : 'runs'} once on the new files with its old settings`
    : 'may be upgraded once with only half of this change, the chart or the values'
  const message = `Flux does not take a commit in one step: ${titleOf(applier)} ${meeting}, and that run deletes ${objects}. ${fate}.`
  const remedy =
    comesBack || !isPeriodic
      ? advice.howToChangeBoth
      : 'Merge in two steps: first only the change to the Kustomization, then the change to its files.'
  return warning('ordering-hazard', message, { ...whereIs(applier), remedy })
}

function ofOldFiles(applier: Applier, { objects, fate }: HazardLoss): SubjectFinding {
  const message = `Flux does not take a commit in one step: ${titleOf(applier)} may get its new settings before its source has the new files, and that run deletes ${objects}. ${fate}.`
  const remedy =
    'Merge in three steps: suspend it, make this change, and resume it once its source is up to date.'
  return warning('ordering-hazard', message, { ...whereIs(applier), remedy })
}

function ofProviders(applier: Applier, { objects, fate }: HazardLoss): SubjectFinding {
  const message = `Flux does not take a commit in one step: ${titleOf(applier)} may run while its input providers are only half changed or have yet to run, and that run deletes ${objects}. ${fate}.`
  return warning('ordering-hazard', message, {
    ...whereIs(applier),
    remedy: applier.policy.advice.howToChangeBoth,
  })
}

function ofMove(
  { from, to, wasShared }: Hazard & { type: 'move' },
  { objects, fate, isRace }: HazardLoss,
  example: Deletion,
): SubjectFinding {
  const order = isRace ? `If ${from.name} reconciles first, it` : from.name
  const loss = isBetweenReleases(example.hazard)
    ? `${from.name} deletes ${objects}, and for good if ${to.name} has run first`
    : `${order} deletes ${objects}. ${fate}`
  const cause = wasShared
    ? `takes objects out of ${titleOf(from)} that ${titleOf(to)} declares too`
    : `moves objects from ${titleOf(from)} to ${titleOf(to)}`
  const message = `This change ${cause}. ${loss}.`
  const remedy = `Merge in two steps: for each object that moves, first ${from.policy.advice.howToKeep}, then move it with that annotation.`
  return { ...warning('object-moved', message, { remedy }), subject: example }
}

function ofRemediation(applier: Applier, { objects, fate }: HazardLoss): SubjectFinding {
  const message = `The API server refuses this upgrade, and the remediation strategy is uninstall, so Flux deletes ${objects}. ${fate}.`
  const remedy =
    'Keep the old value of the refused field, or first set upgrade.remediation.strategy to rollback.'
  return warning('ordering-hazard', message, { ...whereIs(applier, 'strategy'), remedy })
}

function causeOf(hazard: Hazard | undefined): string | undefined {
  return (
    hazard &&
    (hazard.type === 'move'
      ? `${hazard.from.key} ${hazard.to.key}`
      : `${hazard.type} ${hazard.applier.key}`)
  )
}

/** One warning for each cause: what is lost, why, and how to get there safely. */
export function hazardFindings(
  deletions: readonly Deletion[],
  comesBack: (deletion: Deletion) => boolean,
): SubjectFinding[] {
  return [...groupBy(deletions, ({ hazard }) => causeOf(hazard)).values()].flatMap((group) => {
    const [first] = group as [Deletion]
    const { hazard } = first
    if (!hazard) return []
    const loss = describeLoss(group, comesBack)
    if (hazard.type === 'move') return ofMove(hazard, loss, first)
    const describe = {
      'old-spec': ofOldSpec,
      'old-files': ofOldFiles,
      providers: ofProviders,
      remediation: ofRemediation,
    }[hazard.type]
    return describe(hazard.applier, loss)
  })
}

import { type Applier, applierKey, hasFailed } from '../fleet/applier.ts'
import type { Declared } from '../fleet/state.ts'
import { groupBy } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import { idOf, refOf } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import { plural } from '../plan/verdict.ts'
import { diffBuilds } from '../targets/git.ts'
import { isRefused } from '../targets/target.ts'
import type { Deletion, PruneContext } from './deletion.ts'
import { isContainer, isInside } from './deletions.ts'
import { type Entry, type Outcome, type SubjectFinding, subjectOf } from './entry.ts'
import { hazardFindings } from './hazards.ts'
import { isBetweenReleases } from './moves.ts'
import { isPresumedToHoldData } from './presumed-data.ts'
import { holdsData } from './risks.ts'
import { startsAfresh } from './verdicts.ts'

/** Tells which applier creates a deleted object again, and which appliers are deleted for good. */
function makersOf(
  { state, verdicts, progressOf }: PruneContext,
  deletions: ReadonlyMap<string, Deletion>,
): { makerOf(deletion: Deletion): Declared | undefined; isGone(applier: Applier): boolean } {
  const known = new Map<Deletion, Declared | undefined>()

  function isGone(applier: Applier): boolean {
    const own = applier.parent && deletions.get(state.identity(applier.home, refOf(applier.object)))
    return own !== undefined && !makerOf(own)
  }

  /** After an uninstall, Helm creates every object that the server accepts, despite any refusal. */
  function isInstalledAgain(declared: Declared, { pair }: Deletion): boolean {
    if (pair?.head !== declared.applier || !startsAfresh(verdicts, pair)) return false
    return (
      verdicts.judged
        .get(pair.key)
        ?.some(({ head, verdict }) => head === declared && !isRefused(verdict)) ?? false
    )
  }

  function makes(declared: Declared, deletion: Deletion): boolean {
    const { applier, applied } = declared
    const { hazard, follows } = deletion
    const { status } = progressOf(applier.key)
    if (status !== 'runs' && status !== 'doubtful' && !isInstalledAgain(declared, deletion))
      return false
    // An uninstall starts at once, while a new release first waits for its chart.
    const isRenamed = follows !== undefined && !state.appliers.get(applier.key)?.base
    if (hazard?.type === 'move' && hazard.to === applier && isBetweenReleases(hazard) && !isRenamed)
      return false
    return !applier.policy.apply.whySkipped(applied, undefined, false) && !isGone(applier)
  }

  function makerOf(deletion: Deletion): Declared | undefined {
    if (known.has(deletion)) return known.get(deletion)
    known.set(deletion, undefined)
    const { follows, destination, ref } = deletion
    const hasNoPlace = follows && isContainer(follows) && !makerOf(follows)
    const maker = hasNoPlace
      ? undefined
      : state.owners('head', destination, ref).find((declared) => makes(declared, deletion))
    known.set(deletion, maker)
    return maker
  }

  return { makerOf, isGone }
}

/**
 * Makes a test for whether data is deleted along with an applier. The test gives undefined for
 * other objects, and for an applier whose objects are not known.
 */
function dataLossOf(
  { state }: PruneContext,
  deletions: readonly Deletion[],
): (deletion: Deletion) => boolean | undefined {
  const followers = groupBy(deletions, ({ follows }) => follows)
  const known = new Map<Deletion, boolean | undefined>()
  const takesData = (deletion: Deletion): boolean | undefined =>
    cached(known, deletion, () => {
      const losesData = (each: Deletion): boolean =>
        holdsData(each.ref.kind, each.current) ||
        (takesData(each) ?? isPresumedToHoldData(state, each))
      if (followers.get(deletion)?.some(losesData)) return true
      const applier = state.appliers.get(applierKey(deletion.destination, deletion.ref))?.base
      return applier?.result && !hasFailed(applier) ? false : undefined
    })
  return takesData
}

function asRecreation(
  { state }: PruneContext,
  deletion: Deletion,
  maker: Declared,
  applied: Entry | undefined,
): Entry {
  const { base, cause, race, blocked } = deletion
  const byGit = base ? diffBuilds(base.object, maker.object) : []
  const isNoise = maker.applier.policy.apply.isNoise
  const fields =
    applied?.action === 'drifted'
      ? applied.fields
      : byGit
          .filter((field) => !isNoise?.(field, maker.object))
          .map((field) => ({ ...field, cause }))
  const subject = subjectOf(state.appliers.get(maker.applier.key), base, maker)
  return {
    ...subject,
    action: 'drifted',
    cause,
    fields,
    recreates: true,
    race,
    blocked: blocked || applied?.blocked,
  }
}

function contentsFindings({ state }: PruneContext, container: Deletion): SubjectFinding[] {
  const { destination, ref } = container
  const installsThere = ({ object }: Declared): boolean => {
    const applier = state.appliers.get(applierKey(destination, refOf(object)))?.head
    return ref.kind === 'Namespace' && applier?.policy.apply.installNamespace === ref.name
  }
  const stillDeclared = state
    .landingOn('head', destination)
    .filter((each) => isInside(container, each.object) || installsThere(each))
  const [example] = stillDeclared
  if (!example) return []
  const message = `Deleting it also deletes what Git still declares in it (${plural(stillDeclared.length, 'object')}, such as ${idOf(refOf(example.object))}). Flux then fails to create that again.`
  return [{ ...warning('contents-deleted', message), subject: container }]
}

/** A release that is installed afresh loses its data. An unrendered release may hold data. */
function withReinstallRisk(
  context: PruneContext,
  entry: Entry,
  deletions: readonly Deletion[],
): Entry {
  const { state, verdicts } = context
  if (reinstallFinding(context, entry)) return { ...entry, dropsData: true }
  const pair =
    entry.action === 'drifted' && state.appliers.get(applierKey(entry.destination, entry.ref))
  if (!pair || pair.head?.policy.suspended || !startsAfresh(verdicts, pair)) return entry
  const own = deletions.filter((each) => each.pair === pair)
  const losesData =
    hasFailed(pair.base) || own.some(({ ref, current }) => holdsData(ref.kind, current))
  return losesData ? { ...entry, dropsData: true } : entry
}

/** For an applier whose kind is not rendered, the two specs may still show a reinstall. */
function reinstallFinding({ state }: PruneContext, entry: Entry): SubjectFinding | undefined {
  const { base, head, action } = entry
  if (!base || !head || action !== 'drifted') return undefined
  const kind = state.workspace.kinds.skipped.find((each) => each.matches(head.object))
  const finding = kind?.whyReinstalled?.(base.object, head.object)
  return finding && { ...finding, subject: entry }
}

/** One entry for each object. An object that is deleted and later created counts as recreated. */
export function endState(
  context: PruneContext,
  applied: readonly Entry[],
  deletions: ReadonlyMap<string, Deletion>,
): Pick<Outcome, 'entries' | 'findings'> {
  const all = [...deletions.values()]
  const { makerOf, isGone } = makersOf(context, deletions)
  // If the new owner is itself deleted, the object does not move: it is deleted in every order.
  const hasNoTaker = ({ hazard }: Deletion): boolean => hazard?.type === 'move' && isGone(hazard.to)
  const isRace = (deletion: Deletion | undefined): boolean | undefined =>
    deletion && (hasNoTaker(deletion) ? isRace(deletion.follows) : deletion.race)
  const takesData = dataLossOf(context, all)
  const entries = new Map(
    applied.map((entry) => [context.state.identity(entry.destination, entry.ref), entry]),
  )
  for (const [identity, deletion] of deletions) {
    const maker = makerOf(deletion)
    const entry = maker
      ? asRecreation(context, deletion, maker, entries.get(identity))
      : { ...deletion, race: isRace(deletion) }
    entries.set(identity, { ...entry, takesData: takesData(deletion) })
  }
  const goneContainers = all.filter((deletion) => isContainer(deletion) && !makerOf(deletion))
  return {
    entries: [...entries.values()].map((entry) => withReinstallRisk(context, entry, all)),
    findings: [
      ...[...entries.values()].flatMap((entry) => reinstallFinding(context, entry) ?? []),
      ...goneContainers.flatMap((container) => contentsFindings(context, container)),
      ...hazardFindings(
        all.filter((deletion) => !hasNoTaker(deletion)),
        (deletion) => makerOf(deletion) !== undefined,
      ),
    ],
  }
}

import { applierKey, locateApplied } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { toSource } from '../kustomize/locate-object.ts'
import { linesOf, type ResponsibleLines } from '../locate/responsible-line.ts'
import { SOURCE_GROUP } from '../manifest/flux.ts'
import { type Json, textAt } from '../manifest/json.ts'
import { idOf, type KubeObject, withoutMetadata } from '../manifest/object.ts'
import type { Draft, DraftChange, DraftField } from '../plan/draft.ts'
import type { Finding } from '../plan/finding.ts'
import type { SourceLocation, UntouchedData } from '../plan/plan.ts'
import { mapInterruptibly } from '../system/interruptible.ts'
import { diffBuilds } from '../targets/git.ts'
import { ignoredPointers, isCovered, withoutPointers } from '../targets/ignore-rules.ts'
import type { Comparison } from './compare.ts'
import type { Entry, Subject, SubjectFinding } from './entry.ts'
import { inputFactsIn } from './inputs.ts'
import { type NearbySecrets, nearbySecretsIn } from './nearby-secrets.ts'
import { isPresumedToHoldData } from './presumed-data.ts'
import { findRenames } from './renames.ts'
import { risksOf } from './risks.ts'

interface ReportSettings {
  /** The rules of `--ignore`. */
  ignoreRules: readonly Json[]
  privateGateways?: readonly string[] | undefined
}

interface ChangeContext {
  state: ClusterState
  lines: ResponsibleLines
  settings: ReportSettings
  nearbySecrets: NearbySecrets
  inputFactsOf: ReturnType<typeof inputFactsIn>
}

function placeOf(
  { state }: ChangeContext,
  { kustomization, release, destination, ref }: Subject,
): Omit<UntouchedData, 'reason'> {
  return { cluster: state.cluster.path, kustomization, release, destination, id: idOf(ref) }
}

function sourceOf({ base, head }: Subject): SourceLocation | undefined {
  if (head) return toSource(locateApplied(head.applier, head.applied))
  const source = base && toSource(locateApplied(base.applier, base.applied))
  return source && { ...source, side: 'base' }
}

function removedAt(context: ChangeContext, entry: Entry): SourceLocation | undefined {
  if (entry.follows) return removedAt(context, entry.follows) ?? sourceOf(entry.follows)
  const source =
    entry.action === 'deleted' && entry.base?.applied.locate ? sourceOf(entry) : undefined
  return source && context.lines.ofRemoval(entry.pair, source.file)
}

function toFindings(
  context: ChangeContext,
  { subject, path, onlyInDriftReport, refuses: _, ...finding }: SubjectFinding,
): Finding[] {
  const { cluster, workspace } = context.state
  if (!subject) return [{ ...finding, cluster: cluster.path }]
  const { pair, head, kustomization } = subject
  if (onlyInDriftReport) {
    // The finding is placed at the Kustomization, since it may hold for a thousand objects.
    const message = `Drift may be missed in at least one object. ${finding.message}`
    return workspace.all ? [{ ...finding, cluster: cluster.path, kustomization, message }] : []
  }
  const source = pair && head ? context.lines.ofPath(pair, head, path) : sourceOf(subject)
  return [{ ...placeOf(context, subject), ...finding, source: finding.source ?? source }]
}

function withoutOwnerLabels(object: KubeObject, labels: readonly string[]): KubeObject {
  return labels.reduce((result, key) => withoutMetadata(result, 'labels', key), object)
}

/** A regenerated object is compared with its predecessor. */
function fieldsOf({ head, cause, fields }: Entry, predecessor: Entry | undefined): DraftField[] {
  if (!predecessor?.base || !head) return fields
  return diffBuilds(predecessor.base.object, head.object)
    .filter(({ path }) => path.join() !== 'metadata,name')
    .map((field) => ({ ...field, cause }))
}

/** The name of the chart or artifact whose version a release or a source moves. */
function chartOf(
  { state }: ChangeContext,
  { head, ref, destination, fields }: Entry,
): string | undefined {
  if (!head || !fields.some(({ path }) => path[1] === 'chart' || path[1] === 'ref'))
    return undefined
  if (ref.group === SOURCE_GROUP)
    return /\/([\w.-]+?)(?:\.git)?\/?$/.exec(textAt(head.object, 'spec', 'url') ?? '')?.[1]
  const applier = state.appliers.get(applierKey(destination, ref))?.head
  return applier?.kind.describe(applier.inputs).path || undefined
}

function toChange(
  context: ChangeContext,
  entry: Entry,
  predecessor: Entry | undefined,
  successor: Entry | undefined,
): { change?: DraftChange; ignoredFields: number } {
  const { action, pair, base, head, ref, recreates = false, restarts = false } = entry
  const before = (predecessor ?? entry).base
  const objects = [head?.object, before?.object].flatMap((object) => object ?? [])
  const ignored = objects[0] ? ignoredPointers(context.settings.ignoreRules, objects[0]) : []
  const all = fieldsOf(entry, predecessor)
  const fields = all.filter((field) => !isCovered(field, ignored, objects))
  const ignoredFields = all.length - fields.length
  // Ignore rules hide fields, and never the risks that those fields bring.
  const risks = risksOf({
    action,
    kind: ref.kind,
    before: action === 'created' ? undefined : base?.object,
    after: action === 'deleted' ? undefined : head?.object,
    fields: all,
    recreates,
    restarts,
    takesData: entry.takesData ?? isPresumedToHoldData(context.state, entry),
    dropsData: entry.dropsData,
    privateGateways: context.settings.privateGateways,
    findRole: (side, role) => context.state.owners(side, entry.destination, role)[0]?.object,
  })
  const isHidden = action === 'drifted' && fields.length === 0
  if (isHidden && risks.every((risk) => risk === 'restart')) return { ignoredFields }

  const lineOf =
    pair && head?.applied.locate && fields.length > 0
      ? context.lines.ofFields(pair, before, head)
      : undefined
  const isOnlyDrift =
    action === 'drifted' &&
    fields.length > 0 &&
    !recreates &&
    fields.every(({ cause }) => cause !== 'change')
  const created = action === 'created' ? head : undefined
  const change: DraftChange = {
    ...placeOf(context, entry),
    action,
    apiVersion: entry.apiVersion,
    cause: isOnlyDrift ? 'existing-drift' : entry.cause,
    appliedBy: entry.appliedBy,
    chart: chartOf(context, entry),
    ...context.inputFactsOf(entry),
    source: sourceOf(entry),
    removedAt: removedAt(context, entry),
    template: (head ?? base)?.applied.template,
    risks,
    blocked: entry.blocked || undefined,
    race: entry.race || undefined,
    hook: head?.applied.hook,
    replaces: predecessor && idOf(predecessor.ref),
    replacedBy: successor && idOf(successor.ref),
    fields: fields.map((field) => ({
      ...field,
      source: field.cause === 'change' ? lineOf?.(field) : undefined,
    })),
    manifest:
      created &&
      withoutPointers(
        withoutOwnerLabels(created.object, Object.keys(created.applier.policy.apply.ownerLabels)),
        ignored,
      ),
    nearbySecrets: () =>
      context.nearbySecrets([pair?.head, pair?.base, base?.applier, head?.applier], ref),
  }
  return { change, ignoredFields }
}

/** Adds places, responsible lines and risks to a comparison, and takes ignored fields out. */
export async function toDraft(
  state: ClusterState,
  comparison: Comparison,
  settings: ReportSettings,
): Promise<Draft> {
  const context = {
    state,
    lines: linesOf(state.workspace.revisions),
    settings,
    nearbySecrets: nearbySecretsIn(state),
    inputFactsOf: inputFactsIn(state),
  }
  const renames = findRenames(comparison.entries)
  const successors = new Map(renames.map(({ deleted, created }) => [deleted, created]))
  const predecessors = new Map(renames.map(({ deleted, created }) => [created, deleted]))
  const results = await mapInterruptibly(comparison.entries, (entry) =>
    toChange(context, entry, predecessors.get(entry), successors.get(entry)),
  )
  const changes = results.flatMap(({ change }) => change ?? [])
  const changed = new Set(changes.map(({ destination, id }) => `${destination}|${id}`))
  return {
    changes,
    untouched: comparison.untouched
      .map(({ subject, reason }) => ({ ...placeOf(context, subject), reason }))
      .filter(({ destination, id }) => !changed.has(`${destination}|${id}`)),
    findings: comparison.findings.flatMap((finding) => toFindings(context, finding)),
    ignoredFields: results.reduce((sum, { ignoredFields }) => sum + ignoredFields, 0),
    noiseFields: comparison.noiseFields,
  }
}

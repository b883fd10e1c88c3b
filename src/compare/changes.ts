import { locateBuilt, objectsOf, type Unit, unitKey, type Workspace } from '../fleet/applier.ts'
import type { ClusterTree, UnitPair } from '../fleet/expand.ts'
import { displayPath } from '../kustomize/inputs.ts'
import { toSource } from '../kustomize/locate-object.ts'
import { groupBy } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import { SIDES } from '../lib/sides.ts'
import { HELM_GROUP, KUSTOMIZE_GROUP } from '../manifest/flux.ts'
import { at, entriesOf, type Json, mapAt } from '../manifest/json.ts'
import {
  idOf,
  isSecret,
  type KubeObject,
  keyOf,
  type ObjectRef,
  refOf,
  withoutHashSuffix,
  withoutMetadata,
} from '../manifest/object.ts'
import type { UntouchedReason } from '../plan/codes.ts'
import { type Draft, type DraftChange, type DraftField, emptyDraft } from '../plan/draft.ts'
import { type Finding, warning } from '../plan/finding.ts'
import type { Action, Cause, SourceLocation } from '../plan/plan.ts'
import { diffBuilds } from '../targets/git.ts'
import { ignoredPointers, isCovered, withoutPointers } from '../targets/ignore-rules.ts'
import type { Declared, Remark } from '../targets/target.ts'
import type { Blame } from './responsible-line.ts'
import { risksOf } from './risks.ts'

/** The object that an entry is about. */
export interface Subject {
  pair: UnitPair | undefined
  kustomization: string
  destination: string | undefined
  release?: string | undefined
  ref: ObjectRef
  apiVersion: string
  base: Declared | undefined
  head: Declared | undefined
}

export interface Entry extends Subject {
  action: Action
  cause: Cause
  fields: DraftField[]
  recreates?: boolean | undefined
  /** Pods restart for a field that is hidden as noise. */
  restarts?: boolean | undefined
  blocked?: boolean | undefined
  hook?: string | undefined
  /** The deletion that brings this one about. */
  follows?: Entry | undefined
}

export function subjectOf(pair: UnitPair, base: Declared | undefined, head: Declared | undefined): Subject {
  const { unit, object } = (head ?? base) as Declared
  return {
    pair,
    kustomization: unit.name,
    destination: unit.destination,
    ref: refOf(object),
    apiVersion: object.apiVersion,
    base,
    head,
  }
}

function withoutOwnerLabels(object: KubeObject): KubeObject {
  return [KUSTOMIZE_GROUP, HELM_GROUP]
    .flatMap((group) => [`${group}/name`, `${group}/namespace`])
    .reduce((result, key) => withoutMetadata(result, 'labels', key), object)
}

/** Collects what happens to the objects of one cluster, and writes it up as a draft. */
export class Ledger {
  readonly entries: Entry[] = []
  readonly draft: Draft = emptyDraft()
  readonly #tree: ClusterTree
  readonly #cluster: string
  /** What each HelmRelease renders, by its id. */
  readonly rendered = new Map<string, KubeObject[]>()
  readonly #workspace: Workspace
  readonly #blame: Blame
  readonly #ignoreRules: readonly Json[]
  readonly #secrets = new WeakMap<object, string[]>()

  constructor(tree: ClusterTree, workspace: Workspace, blame: Blame, ignoreRules: readonly Json[]) {
    this.#tree = tree
    this.#cluster = tree.cluster.path
    this.#workspace = workspace
    this.#blame = blame
    this.#ignoreRules = ignoreRules
  }

  #placeOf({ kustomization, release, destination, ref }: Subject): Omit<Draft['untouched'][number], 'reason'> {
    return { cluster: this.#cluster, kustomization, release, destination, id: idOf(ref) }
  }

  #sourceOf({ base, head }: Subject): SourceLocation | undefined {
    if (head) return toSource(locateBuilt(head.unit, head.built))
    const source = base && toSource(locateBuilt(base.unit, base.built))
    return source && { ...source, side: 'base' }
  }

  leave(subject: Subject, reason: UntouchedReason): void {
    this.draft.untouched.push({ ...this.#placeOf(subject), reason })
  }

  note(finding: Finding): void {
    this.draft.findings.push({ ...finding, cluster: this.#cluster })
  }

  remark(subject: Subject, { finding, path, onlyInDriftReport }: Remark): void {
    const { pair, head, release, kustomization } = subject
    if (onlyInDriftReport) {
      // Once for the Kustomization, since it may hold for a thousand objects.
      if (this.#workspace.all)
        this.note({
          ...finding,
          kustomization,
          message: `Drift may be missed in at least one object. ${finding.message}`,
        })
      return
    }
    const source = pair && head && !release ? this.#blame.ofPath(pair, head, path) : this.#sourceOf(subject)
    this.note({ ...this.#placeOf(subject), ...finding, source: finding.source ?? source })
  }

  /** A Secret's value may also stand where it comes from: in a Kustomization's patches, or in a release's values. */
  #nearbySecrets({ pair, base, head, ref, destination, release }: Subject): string[] {
    const { vault } = this.#workspace
    const ofUnits = (...units: (Unit | undefined)[]): string[] => {
      const variables = units.flatMap((unit) =>
        [...(unit?.variables.values.values() ?? [])].map(({ identity }) => identity),
      )
      return vault.plaintexts([...[...new Set(units)].flatMap(objectsOf).map(({ object }) => object), ...variables])
    }
    const own = cached(this.#secrets, pair ?? this, () => ofUnits(pair?.base, pair?.head, base?.unit, head?.unit))
    const key = unitKey(destination, `${ref.namespace}/${ref.name}`)
    const [before, after] = SIDES.map((side) =>
      ref.kind === 'Kustomization' ? this.#tree.walks[side].units.get(key) : undefined,
    )
    const rendered = this.rendered.get(release ? `HelmRelease/${release}` : idOf(ref))
    if (!before && !after && !rendered) return own
    return cached(this.#secrets, rendered ?? after ?? (before as Unit), () => [
      ...own,
      ...ofUnits(before, after),
      ...vault.plaintexts(rendered ?? []),
    ])
  }

  #warnIfDecrypted(subject: Subject, before: KubeObject | undefined): void {
    const { vault } = this.#workspace
    const after = subject.head?.object
    if (!before || !after || !isSecret(after) || subject.release) return
    const isPlain = (value: Json | undefined): boolean =>
      vault.entriesIn(value ?? null).length === 1 && Boolean(vault.entry(value)?.value)
    const keys = entriesOf(mapAt(before, 'data')).filter(
      ([key, value]) => vault.entriesIn(value).some((hidden) => hidden.encrypted) && isPlain(at(after, 'data', key)),
    )
    const message = `It was encrypted, and now ${keys.map(([key]) => key).join(', ')} is committed in plain text. Encrypt it again, and rotate the value.`
    if (keys.length > 0) this.remark(subject, { finding: warning('secret-unencrypted', message) })
  }

  #removedAt(entry: Entry): SourceLocation | undefined {
    if (entry.follows) return this.#removedAt(entry.follows) ?? this.#sourceOf(entry.follows)
    const source = entry.action === 'deleted' ? this.#sourceOf(entry) : undefined
    return source && this.#blame.ofRemoval(entry.pair, source.file)
  }

  #toChange(entry: Entry, predecessor: Entry | undefined, successor: Entry | undefined): DraftChange[] {
    const { action, pair, base, head, ref, recreates = false, restarts = false } = entry
    const before = (predecessor ?? entry).base
    const all =
      predecessor && before && head
        ? diffBuilds(before.object, head.object)
            .filter(({ path }) => path.join() !== 'metadata,name')
            .map((field) => ({ ...field, cause: entry.cause }))
        : entry.fields
    const objects = [head?.object, before?.object].flatMap((object) => object ?? [])
    const ignored = objects.slice(0, 1).flatMap((object) => ignoredPointers(this.#ignoreRules, object))
    const fields = all.filter((field) => !isCovered(field, ignored, objects))
    this.draft.ignoredFields += all.length - fields.length
    if (action === 'drifted' && fields.length === 0 && !recreates) return []
    this.#warnIfDecrypted(entry, before?.object)
    const blame =
      pair && head && !entry.release && fields.length > 0 ? this.#blame.ofFields(pair, before, head) : undefined
    const { unit, built } = head ?? base ?? {}
    const change: DraftChange = {
      ...this.#placeOf(entry),
      action,
      apiVersion: entry.apiVersion,
      cause:
        action === 'drifted' && fields.length > 0 && !fields.some(({ cause }) => cause === 'change')
          ? 'existing-drift'
          : entry.cause,
      source: this.#sourceOf(entry),
      removedAt: this.#removedAt(entry),
      template: unit && built?.generatedBy && displayPath(unit.inputs, built.generatedBy.template),
      risks: risksOf({
        action,
        kind: ref.kind,
        before: action === 'created' ? undefined : base?.object,
        after: action === 'deleted' ? undefined : head?.object,
        fields,
        recreates,
        restarts,
      }),
      blocked: entry.blocked || undefined,
      hook: entry.hook,
      replaces: predecessor && idOf(predecessor.ref),
      replacedBy: successor && idOf(successor.ref),
      fields: fields.map((field) => ({ ...field, source: field.cause === 'change' ? blame?.(field) : undefined })),
      manifest: action === 'created' && head ? withoutPointers(withoutOwnerLabels(head.object), ignored) : undefined,
      nearbySecrets: () => this.#nearbySecrets(entry),
    }
    return [change]
  }

  /** A generated ConfigMap or Secret whose hash changes is one rename to a reader. */
  #renames(): [deleted: Entry, created: Entry][] {
    const hashed = this.entries.filter(
      ({ ref }) => /^(ConfigMap|Secret)$/.test(ref.kind) && withoutHashSuffix(ref.name) !== ref.name,
    )
    const families = groupBy(hashed, ({ kustomization, destination, ref }) =>
      [kustomization, destination, idOf({ ...ref, name: withoutHashSuffix(ref.name) })].join(),
    )
    return [...families.values()].flatMap((family) => {
      const [deleted, created] = [
        family.find(({ action, base }) => action === 'deleted' && base),
        family.find(({ action }) => action === 'created'),
      ]
      return deleted && created ? [[deleted, created] as [Entry, Entry]] : []
    })
  }

  /** An object appears once. If one owner deletes it and another makes it, it is recreated; otherwise a deletion wins. */
  #merged(): Entry[] {
    return [...groupBy(this.entries, ({ destination, ref }) => `${destination}|${keyOf(ref)}`).values()].map(
      (entries) => {
        const [deleted, created] = ['deleted', 'created'].map((wanted) =>
          entries.find(({ action }) => action === wanted),
        )
        if (!deleted?.base || !created?.head) return deleted ?? (entries[0] as Entry)
        const fields = diffBuilds(deleted.base.object, created.head.object).map((field) => ({
          ...field,
          cause: created.cause,
        }))
        return { ...created, base: deleted.base, action: 'drifted', recreates: true, fields }
      },
    )
  }

  finish(): Draft {
    const renames = this.#renames()
    const [successors, predecessors] = [
      new Map(renames),
      new Map(renames.map(([deleted, created]) => [created, deleted])),
    ]
    const changes = this.#merged().flatMap((entry) =>
      this.#toChange(entry, predecessors.get(entry), successors.get(entry)),
    )
    const changed = new Set(changes.map(({ destination, id }) => `${destination}|${id}`))
    return {
      ...this.draft,
      changes,
      untouched: this.draft.untouched.filter(({ destination, id }) => !changed.has(`${destination}|${id}`)),
    }
  }
}

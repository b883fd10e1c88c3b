import { type Entry, type Ledger, type Subject, subjectOf } from '../../compare/changes.ts'
import { restartsPods } from '../../compare/risks.ts'
import type { UnitPair } from '../../fleet/expand.ts'
import { destinationOf, HELM_GROUP, isSuspended, KUSTOMIZE_GROUP, qualifiedName } from '../../manifest/flux.ts'
import { at, textAt, withValue } from '../../manifest/json.ts'
import { idOf, type KubeObject, keyOf, namespaceOf, refOf } from '../../manifest/object.ts'
import type { UntouchedReason } from '../../plan/codes.ts'
import { Failure, type Finding, uncheckedFinding, unknowable, warning } from '../../plan/finding.ts'
import type { Difference } from '../../targets/field-diff.ts'
import { diffBuilds } from '../../targets/git.ts'
import type { Candidate, Declared, Remark } from '../../targets/target.ts'
import { releaseName, releaseNamespace } from './inputs.ts'
import { isSameButForNoise } from './noise.ts'
import type { PlacedRelease } from './references.ts'
import type { RenderedPair } from './release-rendering.ts'
import type { RenderedObject, Rendering } from './render.ts'

const VERSION_LABELS = new Set(['helm.sh/chart', 'chart', 'app.kubernetes.io/version'])

const unknownContents: Remark = {
  finding: uncheckedFinding(
    'unsupported',
    'A chart renders this Flux object, and what it applies or deletes in turn is not planned. Check that by hand.',
  ),
}

const isVersionLabel = ({ path }: Difference): boolean =>
  path.at(-2) === 'labels' && VERSION_LABELS.has(String(path.at(-1)))
const usable = (rendering: Rendering | Failure | undefined): Rendering | undefined =>
  rendering instanceof Failure ? undefined : rendering

/** Where Helm keeps a release. With another value Flux uninstalls the old one. */
function installation({ object }: PlacedRelease): string {
  return [
    releaseName(object),
    releaseNamespace(object),
    textAt(object, 'spec', 'storageNamespace') ?? namespaceOf(object),
  ].join()
}

function crdPolicy(release: KubeObject, action: 'install' | 'upgrade'): string {
  const skips = action === 'upgrade' || at(release, 'spec', 'install', 'skipCRDs') === true
  return textAt(release, 'spec', action, 'crds') ?? (skips ? 'Skip' : 'Create')
}

function whyKept({ object, hook, isBundledCrd }: RenderedObject): UntouchedReason | undefined {
  if (isBundledCrd) return 'helm-crd-policy'
  return hook
    ? 'helm-hook'
    : textAt(object, 'metadata', 'annotations', 'helm.sh/resource-policy') === 'keep'
      ? 'helm-keep'
      : undefined
}

interface ObjectPair {
  before: RenderedObject | undefined
  after: RenderedObject | undefined
  subject: Subject
}

/** The difference between the two renders of one release. */
export class ReleaseChanges {
  readonly destination: string | undefined
  readonly #rendered: RenderedPair
  readonly #pair: UnitPair
  readonly #own: Subject
  readonly #objects: ObjectPair[]
  readonly #remarks = new Map<KubeObject, Remark[]>()

  constructor(rendered: RenderedPair, pair: UnitPair) {
    const { base, head, renderings } = rendered
    const release = (head ?? base) as PlacedRelease
    const declared = (placed: PlacedRelease | undefined, object = placed?.object): Declared | undefined =>
      placed && object && { unit: placed.unit, built: placed.built, object }
    const byKey = (side: 'base' | 'head'): Map<string, RenderedObject> =>
      new Map(usable(renderings[side])?.objects.map((each) => [keyOf(refOf(each.object)), each]))
    const [before, after] = [byKey('base'), byKey('head')]
    this.#rendered = rendered
    this.#pair = pair
    this.#own = subjectOf(pair, declared(base), declared(head))
    this.destination = destinationOf(release.object) ?? release.unit.destination
    this.#objects = [...new Set([...before.keys(), ...after.keys()])].map((key) => {
      const [old, current] = [before.get(key), after.get(key)]
      const subject = subjectOf(pair, old && declared(base, old.object), current && declared(head, current.object))
      return {
        before: old,
        after: current,
        subject: {
          ...subject,
          kustomization: release.unit.name,
          destination: this.destination,
          release: qualifiedName(release.object),
        },
      }
    })
  }

  get isUnread(): boolean {
    return this.#rendered.renderings.head instanceof Failure
  }

  objects(side: 'base' | 'head'): KubeObject[] {
    return usable(this.#rendered.renderings[side])?.objects.map(({ object }) => object) ?? []
  }

  /** For a target to validate. Hooks are made anew each time, and Helm has its own force and no ignore rules. */
  candidates(): Candidate[] {
    const asHelmDoes = (declared: Declared): Declared => {
      const spec = { force: at(this.#rendered.head?.object, 'spec', 'upgrade', 'force') }
      return {
        ...declared,
        unit: { ...declared.unit, definition: withValue(declared.unit.definition, ['spec'], spec) },
      }
    }
    const isUpgrade = !this.#reinstalls()
    return this.#objects.flatMap(({ after, subject: { base, head } }) =>
      head && !after?.refusal
        ? [{ pair: this.#pair, base: after?.hook || !isUpgrade ? undefined : base, head: asHelmDoes(head) }]
        : [],
    )
  }

  addRemarks(object: KubeObject, remarks: Remark[]): void {
    this.#remarks.set(
      object,
      remarks.filter(({ finding }) => finding.code !== 'undeclared-namespace'),
    )
  }

  #reinstalls(): boolean {
    const { base, head } = this.#rendered
    return base !== undefined && head !== undefined && installation(base) !== installation(head)
  }

  #findings(): Finding[] {
    const { renderings, findings } = this.#rendered
    const { base, head } = renderings
    const reinstall = warning(
      'helm-uninstall',
      'Its release name or namespace changes, so Flux uninstalls the old release and installs a new one. Set releaseName and storageNamespace to keep it.',
    )
    const ofBase = base instanceof Failure && !(head instanceof Failure) ? [base.finding] : []
    const asUnknown = (finding: Finding): Finding =>
      finding.level === 'errors'
        ? {
            ...finding,
            level: 'unchecked',
            code: 'base-build-failed',
            message: `The release does not render at the base, so its objects are not compared: ${finding.message}`,
          }
        : finding
    const [known, steering] = [usable(base)?.steeringInputs, usable(head)?.steeringInputs]
    const isSteeredAnew = known && steering?.some((token) => !known.includes(token))
    const steered = unknowable(
      'unknown-value',
      'A secret or unknown value changes that the chart does not merely copy, so it may switch objects on or off. Render it with the real values to be sure.',
    )
    return [
      ...findings,
      ...(isSteeredAnew ? [steered.finding] : []),
      ...(this.#reinstalls() ? [reinstall] : []),
      ...ofBase.map(asUnknown),
      ...(head instanceof Failure ? [head.finding] : (head?.findings ?? [])),
    ]
  }

  #recordObject({ before, after, subject }: ObjectPair, ledger: Ledger, occasion: Entry | undefined): void {
    const { base, head } = this.#rendered
    const remarks = after
      ? [...(after.refusal ? [{ finding: after.refusal }] : []), ...(this.#remarks.get(after.object) ?? [])]
      : []
    for (const remark of remarks) ledger.remark(subject, remark)
    if (remarks.some(({ finding }) => finding.level === 'errors')) return
    const all = before && after ? diffBuilds(before.object, after.object) : []
    const fields = all.filter((field) => !isVersionLabel(field) && !isSameButForNoise(field.before, field.after))
    ledger.draft.noiseFields += all.length - fields.length
    const recreates = before !== undefined && after !== undefined && this.#reinstalls() && !whyKept(before)
    const restarts = !isSuspended(head?.object) && restartsPods(subject.ref.kind, all.filter(isVersionLabel))
    if (before && after && fields.length === 0 && !recreates) {
      // The workload is not listed, so its HelmRelease tells of the restart.
      if (restarts && occasion) occasion.restarts = true
      return
    }
    const policy =
      head && after?.isBundledCrd
        ? crdPolicy(head.object, base && !this.#reinstalls() ? 'upgrade' : 'install')
        : 'CreateReplace'
    const isCrdSkipped = policy === 'Skip' || (policy === 'Create' && before !== undefined)
    const reason = isSuspended((head ?? base)?.object)
      ? 'suspended'
      : !after
        ? before && whyKept(before)
        : isCrdSkipped
          ? 'helm-crd-policy'
          : undefined
    if (reason) {
      ledger.leave(subject, reason)
      return
    }
    const action = !before ? 'created' : after ? 'drifted' : 'deleted'
    if (action === 'deleted' && occasion?.blocked) return
    if (subject.ref.group === KUSTOMIZE_GROUP || subject.ref.group === HELM_GROUP) {
      ledger.remark(subject, unknownContents)
    }
    const details = {
      recreates,
      restarts,
      hook: after?.hook,
      blocked: occasion?.blocked,
      follows: action === 'deleted' && !head ? occasion : undefined,
    }
    ledger.entries.push({
      ...subject,
      ...details,
      action,
      cause: 'change',
      fields: fields.map((field) => ({ ...field, cause: 'change' })),
    })
  }

  /** `occasion` is what happens to the HelmRelease itself, if anything. */
  record(ledger: Ledger, occasion: Entry | undefined): void {
    const { renderings } = this.#rendered
    for (const finding of this.#findings())
      ledger.remark(
        { ...this.#own, release: qualifiedName((this.#own.head ?? (this.#own.base as Declared)).object) },
        { finding: { ...finding, source: undefined } },
      )
    ledger.rendered.set(idOf(this.#own.ref), [...this.objects('base'), ...this.objects('head')])
    if (renderings.base instanceof Failure || renderings.head instanceof Failure) return
    ledger.draft.noiseFields += renderings.base ? (renderings.head?.noiseFields ?? 0) : 0
    for (const object of this.#objects) this.#recordObject(object, ledger, occasion)
  }

  get own(): Subject {
    return this.#own
  }
}

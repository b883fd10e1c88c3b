import type { ApplyPolicy } from '../../appliers/policy.ts'
import type { Api, Resource } from '../../cluster/api.ts'
import type { ReadObject } from '../../cluster/batched-reads.ts'
import type { Applier } from '../../fleet/applier.ts'
import type { Declared } from '../../fleet/state.ts'
import { comparable } from '../../manifest/field-diff.ts'
import { type FieldPath, formatPath, toFieldPath } from '../../manifest/field-path.ts'
import { hasLabels } from '../../manifest/flux.ts'
import { at, entriesOf, isEqual, mapAt, type Pointer } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import type { ProblemCode } from '../../plan/codes.ts'
import { errorFinding, type Finding, warning } from '../../plan/finding.ts'
import { LiveGuard } from '../../secrets/live-values.ts'
import type { Vault } from '../../secrets/vault.ts'
import { withDroppedIgnoredField } from '../dropped-ignored-field.ts'
import { judgeByGit, pointersIgnoredBy, warnOfDroppedField } from '../git.ts'
import type { ApplyResult, ObjectPair } from '../target.ts'
import { compareWithLive } from './drift-cause.ts'
import { estimateApply } from './estimate.ts'
import { passesThroughGoType } from './normalise.ts'
import { Payload } from './payload.ts'
import type { PendingObjects } from './pending-objects.ts'
import { type DryRunResult, submit } from './send.ts'
import type { StatusCause } from './status-causes.ts'
import { afterTakeover, withoutFormerFields } from './takeover.ts'
import type { LiveVariables } from './variables.ts'
import { plainly, wrongType } from './wording.ts'

export interface DryRunServer {
  api: Api
  read: ReadObject
  vault: Vault
  pending: PendingObjects
  /** It is the cluster that Flux runs in. Of any other, what it lacks says little. */
  isOwnCluster: boolean
  /**
   * We filled it from Git: it has the head's definitions, and stand-ins for secret and unknown
   * values.
   */
  isSeeded: boolean
  /** For a seeded server: whether it holds all that an object's service account is granted. */
  knowsGrantsFor?(declared: Declared): boolean
}

const CAUSES_SHOWN = 5
/** Kubernetes 1.34 says this of the `int32` and `int64` in nearly every definition. */
const IDLE_WARNING = /^unrecognized format/

function handlesSecrets(applier: Applier | undefined, vault: Vault): boolean {
  if (!applier) return false
  const variables = [...(applier.inputs.variables?.values.values() ?? [])].map(({ text }) => text)
  return applier.policy.apply.readsSecrets || vault.hasSecrets([applier.object, ...variables])
}

/**
 * One object tried out on a server. Whatever the server says of it leaves here with its secrets
 * hidden.
 */
export class Attempt {
  readonly server: DryRunServer
  readonly objects: ObjectPair
  readonly resource: Resource
  readonly live: KubeObject | undefined
  readonly payload: Payload
  /** The user to impersonate. */
  as: string | undefined
  readonly #variables: LiveVariables
  readonly #guard: LiveGuard

  constructor(
    server: DryRunServer,
    objects: ObjectPair,
    resource: Resource,
    live: KubeObject | undefined,
    variables: LiveVariables,
  ) {
    const { vault, isSeeded } = server
    const { base, head, pair } = objects
    this.server = server
    this.objects = objects
    this.resource = resource
    this.live = live
    this.payload = new Payload(head.object, base?.object, live, vault, variables.resolve)
    this.#variables = variables
    // An object that another owner wrote may hold that owner's secrets, so adopting it must not
    // print it.
    const isForeign =
      live !== undefined && (!base || !hasLabels(live, base.applier.policy.apply.ownerLabels))
    const mayHoldSecrets =
      !isSeeded &&
      live !== undefined &&
      (isForeign ||
        variables.isSensitive ||
        [base?.applier, pair.base, pair.head].some((applier) => handlesSecrets(applier, vault)))
    this.#guard = new LiveGuard(
      {
        base: base?.object,
        head: head.object,
        mayHoldSecrets,
        templates: this.payload.templates,
        templated: variables.templated,
      },
      vault,
    )
  }

  get policy(): ApplyPolicy {
    return this.objects.head.applier.policy
  }

  submit(
    alter: (object: KubeObject) => KubeObject = (object) => object,
    payload = this.payload,
  ): Promise<DryRunResult> {
    const { fieldManager, dropsUnknownFields, appliesClientSide = false } = this.policy.apply
    const send = (object: KubeObject) =>
      this.server.api.dryRun(this.resource, alter(object), { fieldManager, as: this.as })
    return submit(
      payload,
      send,
      (object) => appliesClientSide || (dropsUnknownFields && passesThroughGoType(object)),
    )
  }

  #basePayload(): Payload | undefined {
    const base = this.objects.base?.object
    return (
      base &&
      new Payload(
        { ...base, apiVersion: this.resource.apiVersion },
        base,
        this.live,
        this.server.vault,
        this.#variables.resolve,
      )
    )
  }

  creation(): ApplyResult {
    return {
      action: 'created',
      cause: this.objects.base && !judgeByGit(this.objects).action ? 'existing-drift' : 'change',
    }
  }

  #compare(
    live: KubeObject,
    result: KubeObject,
    resultOfBase: () => Promise<KubeObject | undefined>,
  ): Promise<ApplyResult> {
    return compareWithLive({
      objects: this.objects,
      live,
      result,
      resultOfBase,
      guard: this.#guard,
      vault: this.server.vault,
    })
  }

  /** The verdict from a plain read. */
  async estimate(): Promise<ApplyResult> {
    const { live } = this
    if (!live) return this.creation()
    const base = this.#basePayload()?.object
    const applied = (object: KubeObject): KubeObject =>
      withoutFormerFields(
        estimateApply(live, base, object) as KubeObject,
        live,
        object,
        this.policy,
      )
    return this.#compare(live, applied(this.payload.object), async () => base && applied(base))
  }

  /** The server puts its defaults back for some of the fields that a takeover removes. */
  async #withTakeover(result: KubeObject, live: KubeObject, sent: KubeObject): Promise<KubeObject> {
    const released = afterTakeover(result, live, sent, this.policy)
    if (isEqual(released, result)) return result
    const { metadata, ...sections } = comparable(released)
    const operations = [
      ...entriesOf(sections).map(([key, value]) => ({ op: 'add', path: `/${key}`, value })),
      ...entriesOf(mapAt(metadata)).map(([key, value]) => ({
        op: 'add',
        path: `/metadata/${key}`,
        value,
      })),
      ...Object.keys(live).flatMap((key) =>
        key in released || key in sections ? [] : [{ op: 'remove', path: `/${key}` }],
      ),
    ]
    const answer = await this.server.api.dryRunJsonPatch(this.resource, sent, operations)
    return answer.status === 200 ? (answer.body as KubeObject) : released
  }

  async accepted(result: KubeObject): Promise<ApplyResult> {
    const { live } = this
    if (!live) return this.creation()
    const verdict = await this.#compare(
      live,
      await this.#withTakeover(result, live, this.payload.object),
      async () => {
        const payload = this.#basePayload()
        const outcome = payload && (await this.submit(undefined, payload))
        return payload && outcome?.type === 'accepted'
          ? this.#withTakeover(outcome.result, live, payload.object)
          : undefined
      },
    )
    if (this.server.isSeeded) return warnOfDroppedField(this.objects, verdict)
    const ignored = pointersIgnoredBy(this.objects.head, result)
    return withDroppedIgnoredField(verdict, ignored, {
      existing: live,
      desired: this.payload.object,
      afterDryRun: result,
    })
  }

  pathOf(pointer: Pointer): FieldPath {
    return this.#guard.path(toFieldPath(this.payload.object, pointer))
  }

  /** The server's own name for a field may hold a list item's key, so it is not repeated. */
  #fieldName({ field, pointer = [], missingKeys, detail }: StatusCause): string {
    if (detail.startsWith('Required value') && missingKeys)
      return formatPath([...this.pathOf(pointer), ...missingKeys])
    const last = /(?:^|\.)([a-zA-Z]+)$/.exec(field)?.[1]
    return formatPath([
      ...this.pathOf(pointer),
      ...(last && last !== pointer.at(-1) ? this.#guard.path([last]) : []),
    ])
  }

  #describe(cause: StatusCause): string {
    const value = cause.pointer && at(this.payload.object, ...cause.pointer)
    const detail =
      wrongType(cause.detail, value) ?? plainly(this.#guard.message(cause.detail, this.live))
    return [this.#fieldName(cause), detail].filter(Boolean).join(': ')
  }

  error(code: ProblemCode, causes: StatusCause[], lead: string, remedy?: string): ApplyResult {
    const objections = [...new Set(causes.map((cause) => this.#describe(cause)))]
    const message = `${lead}: ${objections.slice(0, CAUSES_SHOWN).join('; ').replace(/\.$/, '')}.`
    const pointer = causes.find((cause) => cause.pointer)?.pointer
    const finding = {
      ...errorFinding(code, message, { remedy }),
      path: pointer && this.pathOf(pointer),
      ...(this.server.isSeeded && { objections }),
    }
    return { findings: [finding] }
  }

  /** The server's warnings about an edited object, less those that its base gets too. */
  async warnings(texts: readonly string[]): Promise<Finding[]> {
    const relevant = texts.filter((text) => !IDLE_WARNING.test(text))
    if (relevant.length === 0 || !judgeByGit(this.objects).action) return []
    const payload = this.#basePayload()
    const isSameVersion = this.objects.base?.object.apiVersion === this.resource.apiVersion
    const ofBase = payload && isSameVersion ? await this.submit(undefined, payload) : undefined
    const standing = ofBase?.type === 'accepted' ? ofBase.warnings : []
    const isAboutStandIn = (text: string): boolean =>
      this.payload.standIns.some(({ pointer }) => text.includes(formatPath(pointer)))
    return relevant
      .filter((text) => !standing.includes(text) && !isAboutStandIn(text))
      .map((text) => plainly(this.#guard.message(text, this.live)).replace(/\.$/, ''))
      .map((text) => warning('server-warning', `The API server warns: ${text}.`))
  }
}

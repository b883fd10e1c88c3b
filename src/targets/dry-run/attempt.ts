import type { Api, Resource } from '../../cluster/api.ts'
import type { ReadObject } from '../../cluster/batched-reads.ts'
import type { Unit } from '../../fleet/applier.ts'
import { type FieldPath, formatPath, toFieldPath } from '../../manifest/field-path.ts'
import { labelledOwner } from '../../manifest/flux.ts'
import { entriesOf, isEqual, mapAt, type Pointer } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import type { ProblemCode } from '../../plan/codes.ts'
import { errorFinding } from '../../plan/finding.ts'
import { LiveGuard } from '../../secrets/live-values.ts'
import type { Vault } from '../../secrets/vault.ts'
import { comparable } from '../field-diff.ts'
import { judgeByGit } from '../git.ts'
import type { Candidate, Verdict } from '../target.ts'
import { compareWithLive } from './drift-cause.ts'
import { simulateApply } from './estimate.ts'
import { Payload } from './payload.ts'
import type { Expectations } from './pending-objects.ts'
import { type Outcome, submit } from './send.ts'
import type { Complaint } from './status-causes.ts'
import { afterTakeover, withoutFormerFields } from './takeover.ts'
import { type LiveVariables, readsSecrets } from './variables.ts'

export interface Examiner {
  api: Api
  read: ReadObject
  vault: Vault
  expectations: Expectations
  isThrowaway: boolean
  /** The server is not the repository's own cluster, so what it lacks says little. */
  isScratch: boolean
}

const COMPLAINTS_SHOWN = 5

function handlesSecrets(unit: Unit | undefined, vault: Vault): boolean {
  if (!unit) return false
  const { definition, variables, isFlux } = unit
  return (
    !isFlux ||
    readsSecrets(definition) ||
    vault.hasSecrets([definition, ...[...variables.values.values()].map(({ text }) => text)])
  )
}

/** One object tried out on a server. Whatever the server says of it leaves here with its secrets hidden. */
export class Trial {
  readonly examiner: Examiner
  readonly candidate: Candidate
  readonly resource: Resource
  readonly live: KubeObject | undefined
  readonly payload: Payload
  /** The user to impersonate. */
  as: string | undefined
  readonly #variables: LiveVariables
  readonly #guard: LiveGuard

  constructor(
    examiner: Examiner,
    candidate: Candidate,
    resource: Resource,
    live: KubeObject | undefined,
    variables: LiveVariables,
  ) {
    const { vault, isThrowaway } = examiner
    const { base, head, pair } = candidate
    this.examiner = examiner
    this.candidate = candidate
    this.resource = resource
    this.live = live
    this.payload = new Payload(head.object, base?.object, live, vault, variables.resolve)
    this.#variables = variables
    // An object that another owner wrote may hold that owner's secrets, so adopting it must not print it.
    const isForeign = live !== undefined && (!base || labelledOwner(live) !== labelledOwner(base.object))
    const mayHoldSecrets =
      !isThrowaway &&
      live !== undefined &&
      (isForeign ||
        variables.isSensitive ||
        [base?.unit, pair.base, pair.head].some((unit) => handlesSecrets(unit, vault)))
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

  submit(alter: (object: KubeObject) => KubeObject = (object) => object, payload = this.payload): Promise<Outcome> {
    return submit(payload, (object) => this.examiner.api.dryRun(this.resource, alter(object), this.as))
  }

  #basePayload(): Payload | undefined {
    const base = this.candidate.base?.object
    return (
      base &&
      new Payload(
        { ...base, apiVersion: this.resource.apiVersion },
        base,
        this.live,
        this.examiner.vault,
        this.#variables.resolve,
      )
    )
  }

  creation(): Verdict {
    return {
      action: 'created',
      cause: this.candidate.base && !judgeByGit(this.candidate).action ? 'existing-drift' : 'change',
    }
  }

  #compare(
    live: KubeObject,
    result: KubeObject,
    resultOfBase: () => Promise<KubeObject | undefined>,
  ): Promise<Verdict> {
    return compareWithLive({
      candidate: this.candidate,
      live,
      result,
      resultOfBase,
      guard: this.#guard,
      vault: this.examiner.vault,
    })
  }

  /** The verdict from a plain read. */
  async estimate(): Promise<Verdict> {
    const { live } = this
    if (!live) return this.creation()
    const base = this.#basePayload()?.object
    const applied = (object: KubeObject): KubeObject =>
      withoutFormerFields(simulateApply(live, base, object) as KubeObject, live, object)
    return this.#compare(live, applied(this.payload.object), async () => base && applied(base))
  }

  /** The server puts its defaults back for some of the fields that a takeover removes. */
  async #withTakeover(result: KubeObject, live: KubeObject, sent: KubeObject): Promise<KubeObject> {
    const released = afterTakeover(result, live, sent)
    if (isEqual(released, result)) return result
    const { metadata, ...sections } = comparable(released)
    const operations = [
      ...entriesOf(sections).map(([key, value]) => ({ op: 'add', path: `/${key}`, value })),
      ...entriesOf(mapAt(metadata)).map(([key, value]) => ({ op: 'add', path: `/metadata/${key}`, value })),
      ...Object.keys(live).flatMap((key) =>
        key in released || key in sections ? [] : [{ op: 'remove', path: `/${key}` }],
      ),
    ]
    const answer = await this.examiner.api.dryRunJsonPatch(this.resource, sent, operations)
    return answer.status === 200 ? (answer.body as KubeObject) : released
  }

  async accepted(result: KubeObject): Promise<Verdict> {
    const { live } = this
    if (!live) return this.creation()
    return this.#compare(live, await this.#withTakeover(result, live, this.payload.object), async () => {
      const payload = this.#basePayload()
      const outcome = payload && (await this.submit(undefined, payload))
      return payload && outcome?.type === 'accepted'
        ? this.#withTakeover(outcome.result, live, payload.object)
        : undefined
    })
  }

  pathOf(pointer: Pointer): FieldPath {
    return this.#guard.path(toFieldPath(this.payload.object, pointer))
  }

  /** The server's own name for a field may hold the value that a list item is keyed by, so it is not repeated. */
  #fieldName({ field, pointer = [] }: Complaint): string {
    const last = /(?:^|\.)([a-zA-Z]+)$/.exec(field)?.[1]
    return formatPath([...this.pathOf(pointer), ...(last && last !== pointer.at(-1) ? this.#guard.path([last]) : [])])
  }

  error(code: ProblemCode, complaints: Complaint[], lead: string, remedy: string): Verdict {
    const details = complaints.map((complaint) =>
      [this.#fieldName(complaint), this.#guard.message(complaint.detail, this.live)].filter(Boolean).join(': '),
    )
    const message = `${lead}: ${[...new Set(details)].slice(0, COMPLAINTS_SHOWN).join('; ').replace(/\.$/, '')}. ${remedy}.`
    const pointer = complaints.find((complaint) => complaint.pointer)?.pointer
    return { remarks: [{ finding: errorFinding(code, message), path: pointer && this.pathOf(pointer) }] }
  }
}

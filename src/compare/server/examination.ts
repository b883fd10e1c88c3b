import type { Api, Resource } from '../../cluster/api.ts'
import type { Answer } from '../../cluster/client.ts'
import type { Unit } from '../../discover/unit.ts'
import { formatPath, toFieldPath } from '../../manifest/field-path.ts'
import { decrypts, hasPolicy, skipReason, variableRefsOf } from '../../manifest/flux.ts'
import { at, entriesOf, isEqual, type Json, mapAt, textAt, withValue } from '../../manifest/json.ts'
import { type KubeObject, namespaceOf } from '../../manifest/object.ts'
import type { ProblemCode } from '../../plan/codes.ts'
import { failed, unknowable, warning } from '../../plan/failure.ts'
import { LiveGuard } from '../../secrets/live.ts'
import type { Vault } from '../../secrets/vault.ts'
import { comparable } from '../diff.ts'
import { judgeByGit } from '../git-target.ts'
import type { Candidate, Remark, Verdict } from '../target.ts'
import { type Complaint, isImmutable, messageOfAnswer } from './complaints.ts'
import type { Expectations } from './expectations.ts'
import { Payload, type ResolveLive } from './payload.ts'
import { simulateApply } from './simulate.ts'
import { type Outcome, submit } from './submit.ts'
import { afterTakeover } from './takeover.ts'
import { compareWithLive } from './three-way.ts'

export interface Examiner {
  api: Api
  vault: Vault
  expectations: Expectations
  isThrowaway: boolean
  /** The server is not the repository's own cluster, so what it lacks says little. */
  isScratch: boolean
}

type Refusal = Extract<Outcome, { type: 'refused' }>

const LACKS_PERMISSION = /cannot (patch|create) resource|attempting to grant RBAC permissions/
const DEPENDS_ON_THE_CLUSTER =
  /not in the (valid )?range|is not configured on this cluster|provided (IP|port)|only dynamically provisioned|error looking up service account|no PriorityClass with name|RuntimeClass .* not found/

function handlesSecrets(unit: Unit | undefined, vault: Vault): boolean {
  if (!unit) return false
  const { definition, variables, isFlux } = unit
  const hasSecretVariables =
    variableRefsOf(definition).some(({ kind }) => kind === 'Secret') ||
    [...variables.values.values()].some(({ text }) => vault.hasSecrets(text))
  return !isFlux || decrypts(definition) || hasSecretVariables || vault.hasSecrets(definition)
}

export function notValidated(reason: string, code: ProblemCode = 'not-validated'): Remark {
  return { finding: unknowable(code, reason).finding }
}

/** Adds a remark to a verdict that has something to validate. */
export function noting(verdict: Verdict, remark: Remark): Verdict {
  return verdict.action ? { ...verdict, remarks: [...(verdict.remarks ?? []), remark] } : verdict
}

/** The controller's steps for one object that exists, or does not, on a server: policies, dry-run, comparison. */
export class Examination {
  readonly #examiner: Examiner
  readonly #candidate: Candidate
  readonly #resource: Resource
  readonly #live: KubeObject | undefined
  readonly #resolveLive: ResolveLive
  readonly #payload: Payload
  readonly #guard: LiveGuard
  #as: string | undefined

  constructor(
    examiner: Examiner,
    candidate: Candidate,
    resource: Resource,
    live: KubeObject | undefined,
    resolveLive: ResolveLive,
  ) {
    const { vault, isThrowaway } = examiner
    const { base, head, pair } = candidate
    this.#examiner = examiner
    this.#candidate = candidate
    this.#resource = resource
    this.#live = live
    this.#resolveLive = resolveLive
    this.#payload = new Payload(head.object, base?.object, live, vault, resolveLive)
    // An object that the base does not build may be anyone's, so adopting it must not print it.
    const mayHoldSecrets =
      !isThrowaway &&
      live !== undefined &&
      (!base || [base.unit, pair.base, pair.head].some((unit) => handlesSecrets(unit, vault)))
    this.#guard = new LiveGuard(
      { base: base?.object, head: head.object, mayHoldSecrets, templates: this.#payload.templates },
      vault,
    )
  }

  #send(object: KubeObject): Promise<Answer> {
    return this.#examiner.api.dryRun(this.#resource, object, this.#as)
  }

  #basePayload(): Payload | undefined {
    const base = this.#candidate.base?.object
    return (
      base &&
      new Payload(
        { ...base, apiVersion: this.#resource.apiVersion },
        base,
        this.#live,
        this.#examiner.vault,
        this.#resolveLive,
      )
    )
  }

  #creation(): Verdict {
    return {
      action: 'created',
      cause: this.#candidate.base && !judgeByGit(this.#candidate).action ? 'existing-drift' : 'change',
    }
  }

  #compare(result: KubeObject, resultOfBase: () => Promise<KubeObject | undefined>): Promise<Verdict> {
    return compareWithLive({
      candidate: this.#candidate,
      live: this.#live as KubeObject,
      result,
      resultOfBase,
      guard: this.#guard,
      vault: this.#examiner.vault,
    })
  }

  /** The verdict from a plain read. */
  async #estimate(): Promise<Verdict> {
    if (!this.#live) return this.#creation()
    return this.#compare(
      simulateApply(this.#live, this.#basePayload()?.object, this.#payload.object) as KubeObject,
      async () => undefined,
    )
  }

  async #unvalidated(reason: string): Promise<Verdict> {
    return noting(await this.#estimate(), notValidated(reason))
  }

  /** The server puts its defaults back for some of the fields that a takeover removes. */
  async #withTakeover(result: KubeObject, live: KubeObject): Promise<KubeObject> {
    const released = afterTakeover(result, live, this.#payload.object)
    if (isEqual(released, result)) return result
    const { metadata, ...sections } = comparable(released)
    const operations = [
      ...entriesOf(sections).map(([key, value]) => ({ op: 'add', path: `/${key}`, value })),
      ...entriesOf(mapAt(metadata)).map(([key, value]) => ({ op: 'add', path: `/metadata/${key}`, value })),
      ...Object.keys(comparable(live)).flatMap((key) =>
        key in released || !(key in live) || key in sections ? [] : [{ op: 'remove', path: `/${key}` }],
      ),
    ]
    const answer = await this.#examiner.api.dryRunJsonPatch(this.#resource, this.#payload.object, operations)
    return answer.status === 200 ? (answer.body as KubeObject) : released
  }

  async #accepted(result: KubeObject): Promise<Verdict> {
    const live = this.#live
    if (!live) return this.#creation()
    return this.#compare(await this.#withTakeover(result, live), async () => {
      const payload = this.#basePayload()
      const outcome = payload && (await submit(payload, (object) => this.#send(object)))
      return outcome?.type === 'accepted' ? afterTakeover(outcome.result, live, payload?.object ?? result) : undefined
    })
  }

  #error(code: ProblemCode, complaints: Complaint[], frame: (detail: string) => string): Verdict {
    const details = complaints.map(
      ({ field, detail }) =>
        `${field && `${this.#guard.fieldName(field)}: `}${this.#guard.message(detail, this.#live)}`,
    )
    const pointer = complaints.find((complaint) => complaint.pointer)?.pointer
    return {
      remarks: [
        {
          finding: failed(code, frame([...new Set(details)].slice(0, 5).join('; ').replace(/\.$/, ''))).finding,
          path: pointer && toFieldPath(this.#payload.object, pointer),
        },
      ],
    }
  }

  #rejection({ complaints }: Refusal): Verdict {
    return this.#error(
      'dry-run-rejected',
      complaints,
      (detail) => `The API server refuses it: ${detail}. Mend the manifest.`,
    )
  }

  /** The real objection of the server to a copy under another name or in another namespace, if it has one. */
  async #probe(field: 'name' | 'namespace', value: string): Promise<Outcome> {
    const outcome = await submit(this.#payload, (object) => this.#send(withValue(object, ['metadata', field], value)))
    if (outcome.type !== 'refused') return outcome
    const complaints = outcome.complaints.filter(
      (complaint) =>
        complaint.pointer &&
        !isImmutable(complaint) &&
        complaint.field !== `metadata.${field}` &&
        !DEPENDS_ON_THE_CLUSTER.test(complaint.detail),
    )
    return complaints.length > 0 ? { ...outcome, complaints } : { type: 'inconclusive' }
  }

  async #inMissingNamespace(): Promise<Verdict> {
    const { expectations, isScratch } = this.#examiner
    const namespace = namespaceOf(this.#candidate.head.object)
    if (!expectations.declaresNamespace(namespace) && !expectations.hasUnreadParts && !isScratch) {
      return {
        remarks: [
          {
            finding: failed(
              'missing-namespace',
              `Its namespace ${namespace} is neither in the cluster nor in Git. Add a Namespace.`,
            ).finding,
            path: ['metadata', 'namespace'],
          },
        ],
      }
    }
    const outcome = await this.#probe('namespace', 'default')
    if (outcome.type === 'refused') return this.#rejection(outcome)
    const isSure = outcome.type === 'accepted' && expectations.declaresNamespace(namespace)
    return isSure
      ? this.#creation()
      : this.#unvalidated(
          `It was not validated, because its namespace ${namespace} does not exist yet. The sandbox target can validate it.`,
        )
  }

  /** With force, Flux deletes the live object on any 422 or 409, even if the manifest is merely invalid. */
  async #forced(refusal: Refusal): Promise<Verdict> {
    const { name } = this.#payload.object.metadata
    const outcome = await this.#probe(
      'name',
      `${name.slice(0, -4)}${name.endsWith('0fp0') ? '1fp1' : '0fp0'}`.replace(/^\d/, 'x'),
    )
    const isInvalid =
      outcome.type === 'refused' || (outcome.type === 'inconclusive' && !refusal.complaints.every(isImmutable))
    if (!isInvalid)
      return { cause: 'change', ...(await this.#estimate()), action: 'drifted', untouched: undefined, recreates: true }
    const { complaints } = outcome.type === 'refused' ? outcome : refusal
    return this.#error(
      'force-would-delete',
      complaints,
      (detail) =>
        `Force is on, so Flux would delete the live object first and then fail to create this invalid one: ${detail}. Mend the manifest.`,
    )
  }

  async #refused(refusal: Refusal): Promise<Verdict> {
    const { expectations, isThrowaway } = this.#examiner
    const { object, unit } = this.#candidate.head
    const { answer, complaints } = refusal
    const message = messageOfAnswer(answer)
    if (answer.status === 404 && textAt(answer.body, 'details', 'kind') === 'namespaces')
      return this.#inMissingNamespace()
    if (answer.status === 403 && LACKS_PERMISSION.test(message)) {
      if (this.#as)
        return this.#error(
          'forbidden',
          complaints,
          (detail) => `Its service account may not apply it: ${detail}. Grant that permission.`,
        )
      return this.#unvalidated(
        'It was compared with a plain read and not validated, because a dry-run is forbidden. Grant patch and create to validate it.',
      )
    }
    if (expectations.bringsWhatIsMissing(message))
      return this.#unvalidated(
        'It was not validated, because it needs an object that this change creates. The sandbox target can validate it.',
      )
    if (isThrowaway && complaints.every(({ detail }) => DEPENDS_ON_THE_CLUSTER.test(detail))) {
      return this.#unvalidated(
        'It was not validated, because that depends on the addresses, classes or accounts of the real cluster. Use the cluster target.',
      )
    }
    const immutable = complaints.some(isImmutable)
    if (!isThrowaway && !immutable && expectations.redefines(object))
      return this.#unvalidated(
        'It was not validated, because its definition changes too. The sandbox target can validate it.',
      )
    const forces =
      at(unit.definition, 'spec', 'force') === true ||
      [object, this.#live].some((each) => hasPolicy(each, 'force', 'enabled'))
    if (this.#live && forces && (immutable || answer.status === 422 || answer.status === 409))
      return this.#forced(refusal)
    if (!immutable) return this.#rejection(refusal)
    const remedy =
      'Keep the old value, rename the object, or annotate it with kustomize.toolkit.fluxcd.io/force: enabled to recreate it.'
    return this.#error('immutable-field', complaints, (detail) => `An immutable field changes: ${detail}. ${remedy}`)
  }

  /** Tries as the Kustomization's service account where that is allowed and tells the truth. */
  async #submit(remarks: Remark[]): Promise<Outcome> {
    const { definition, features, isFlux } = this.#candidate.head.unit
    const account = textAt(definition, 'spec', 'serviceAccountName') ?? features.defaultServiceAccount
    this.#as =
      account && isFlux && !this.#examiner.isScratch
        ? `system:serviceaccount:${namespaceOf(definition)}:${account}`
        : undefined
    const outcome = await submit(this.#payload, (object) => this.#send(object))
    if (!this.#as || outcome.type !== 'refused' || outcome.answer.status !== 403) return outcome
    const message = messageOfAnswer(outcome.answer)
    const mayNotImpersonate = message.includes('cannot impersonate')
    if (!mayNotImpersonate && !(LACKS_PERMISSION.test(message) && this.#examiner.expectations.editsPermissions()))
      return outcome
    const reason = mayNotImpersonate
      ? 'it may not be impersonated. Grant impersonate to check them'
      : 'this change edits permissions. Check them after the merge'
    remarks.push(notValidated(`The permissions of the service account ${account} were not checked, because ${reason}.`))
    this.#as = undefined
    return submit(this.#payload, (object) => this.#send(object))
  }

  async verdict(): Promise<Verdict> {
    const { object } = this.#candidate.head
    const byGit = judgeByGit(this.#candidate)
    const policy =
      skipReason(object) ??
      skipReason(this.#live) ??
      (this.#live && hasPolicy(object, 'ssa', 'IfNotPresent') ? 'if-not-present' : undefined)
    if (policy) return byGit.action || byGit.untouched ? { untouched: policy } : {}
    if (this.#payload.hasUnknownKeys && !this.#examiner.isThrowaway && this.#live) {
      return noting(
        byGit,
        notValidated(
          'It was compared through Git, because one of its keys holds an unknown variable. Pass that with --var.',
          'unknown-value',
        ),
      )
    }
    const caveats: Remark[] = []
    const outcome = await this.#submit(caveats)
    const verdict = await (outcome.type === 'accepted'
      ? this.#accepted(outcome.result)
      : outcome.type === 'refused'
        ? this.#refused(outcome)
        : this.#unvalidated(
            'It was not validated, because the server takes no stand-in for a secret or unknown value in it. Pass a non-secret value with --var.',
          ))
    const dropped = this.#payload.dropped.map((pointer): Remark => {
      const path = toFieldPath(object as Json, pointer)
      return {
        finding: warning(
          'dropped-field',
          `${formatPath(path)} is not a field of ${object.kind}, and Flux drops it silently. Check its spelling and indentation.`,
        ),
        path,
      }
    })
    return caveats.reduce(noting, { ...verdict, remarks: [...(verdict.remarks ?? []), ...dropped] })
  }
}

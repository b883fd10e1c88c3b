import { isCustom, type KindDefinition } from '../definitions/catalog.ts'
import { type ClusterState, type Declared, objectsIn } from '../fleet/state.ts'
import { isDefined } from '../lib/collections.ts'
import { at, isEqual, withValue } from '../manifest/json.ts'
import { isCrd, isNamespace, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { dryRun } from '../targets/dry-run/apply.ts'
import type { DryRunServer } from '../targets/dry-run/attempt.ts'
import { PendingObjects } from '../targets/dry-run/pending-objects.ts'
import { asSent } from '../targets/dry-run/release.ts'
import { NOTHING_LIVE } from '../targets/dry-run/variables.ts'
import { type ApplyResult, isRefused, type ObjectPair } from '../targets/target.ts'
import { Permissions } from './permissions.ts'
import { declaredPodOf } from './pods.ts'
import type { BoundPolicy } from './policies.ts'
import { limitsPods } from './rule-changes.ts'
import type { ScratchCluster } from './scratch-cluster.ts'
import { isFirstStage, type Question } from './selection.ts'

/** What a throwaway cluster says of one object. */
export interface Examined {
  verdict: ApplyResult
  /** The cluster held the object's base, so the verdict's fields are those of the change. */
  wasSeeded: boolean
  /** What the cluster says of the base, under the rules of the base, if it objects to the head. */
  ofBase: ApplyResult[]
  /** What the cluster says of creating an object that it would only go on holding. */
  ofCreation?: ApplyResult
  pod?: { verdict: ApplyResult; ofBase: ApplyResult | undefined } | undefined
}

/** What the throwaway cluster is to hold. */
export interface Setting {
  destination: string | undefined
  questions: readonly Question[]
  definitions: ReadonlyMap<string, KindDefinition>
  policies: readonly BoundPolicy[]
}

const hasFindings = ({ findings = [] }: ApplyResult): boolean => findings.length > 0

/** Fills an empty cluster stage by stage, and asks it about the head as a live cluster is asked. */
export class Examination {
  readonly #cluster: ScratchCluster
  readonly #state: ClusterState
  readonly #setting: Setting
  readonly #server: DryRunServer
  readonly #results = new Map<Question, Examined>()

  constructor(cluster: ScratchCluster, state: ClusterState, setting: Setting) {
    const { api } = cluster
    this.#cluster = cluster
    this.#state = state
    this.#setting = setting
    this.#server = {
      api,
      read: api.get.bind(api),
      vault: state.workspace.vault,
      pending: new PendingObjects(state, setting.destination),
      isOwnCluster: false,
      isSeeded: true,
    }
    for (const question of setting.questions)
      this.#results.set(question, { verdict: {}, wasSeeded: false, ofBase: [] })
  }

  #resultOf(question: Question): Examined {
    return this.#results.get(question) as Examined
  }

  /** Outside Flux, whatever applies an object that names no namespace chooses one. */
  #placed(declared: Declared): Declared {
    const { applier, object } = declared
    if (namespaceOf(object) || applier.policy.advice.missingNamespaceRemedy) return declared
    return { ...declared, object: withValue(object, ['metadata', 'namespace'], 'default') }
  }

  #dryRun({ pair, base, head }: ObjectPair): Promise<ApplyResult> {
    const objects = { pair, base: base && this.#placed(base), head: this.#placed(head) }
    return dryRun(this.#server, objects, NOTHING_LIVE)
  }

  async #askAboutBase(question: Question): Promise<void> {
    const { pair, base, head } = question
    if (!base) return
    const asNew = { pair, base: undefined, head: { ...base, applier: head.applier } }
    this.#resultOf(question).ofBase.push(await this.#dryRun(asNew))
  }

  async #seed(question: Question): Promise<void> {
    const { base, head, isEdited, hasNewRules } = question
    const isUpdate = isEdited || hasNewRules || this.#setting.policies.length > 0
    // Without its webhook, the server cannot convert between the versions of a custom kind.
    const isConverted = isCustom(head.object) && base?.object.apiVersion !== head.object.apiVersion
    if (!base || !isUpdate || isConverted) return
    const { object } = this.#placed(asSent(question).base ?? base)
    const wasSeeded = await this.#cluster.seed(object, head.applier.policy.apply.fieldManager)
    this.#resultOf(question).wasSeeded = wasSeeded
    if (!wasSeeded) await this.#askAboutBase(question)
  }

  async #ask(question: Question): Promise<void> {
    const verdict = await this.#dryRun(question)
    this.#resultOf(question).verdict = verdict
    // A refusal of the base under new rules would excuse what this change brings about.
    const asksBase = !question.hasNewRules || !isRefused(verdict)
    if (hasFindings(verdict) && asksBase) await this.#askAboutBase(question)
  }

  /** Namespaces and definitions were asked about before admission was in force. */
  async #askAboutAdmission(question: Question): Promise<void> {
    const result = this.#resultOf(question)
    if (isRefused(result.verdict)) return
    const verdict = await this.#dryRun(question)
    const isDenial = (objection: string): boolean => objection.includes(' is forbidden: ')
    if (!verdict.findings?.some(({ objections }) => objections?.some(isDenial))) return
    result.verdict = verdict
    if (!question.hasNewRules) await this.#askAboutBase(question)
  }

  /** A stricter definition spares the fields of a stored object that do not change (KEP-4008). */
  async #askAboutCreation(question: Question): Promise<void> {
    const { pair, head, hasNewRules } = question
    const result = this.#resultOf(question)
    if (!hasNewRules || !isCustom(head.object) || isRefused(result.verdict)) return
    if (await this.#cluster.unseed(head.object))
      result.ofCreation = await this.#dryRun({ pair, base: undefined, head })
  }

  async #askAboutPod(question: Question): Promise<void> {
    const { pair, base, head, hasNewRulesForPods } = question
    const result = this.#resultOf(question)
    const [before, after] = [base && declaredPodOf(base), declaredPodOf(head)]
    const isSame = isEqual(before?.object, after?.object)
    if (!after || isRefused(result.verdict)) return
    if (isSame && !hasNewRulesForPods && !this.#state.workspace.all) return
    const ask = (pod: Declared) => this.#dryRun({ pair, base: undefined, head: pod })
    const verdict = await ask(after)
    const asksBase = before && isRefused(verdict) && !hasNewRulesForPods
    result.pod = { verdict, ofBase: asksBase ? await ask(before) : undefined }
  }

  async #storeNamespaces(objects: readonly KubeObject[]): Promise<void> {
    const { destination } = this.#setting
    const declared = this.#state
      .landingOn('head', destination)
      .filter(({ object }) => isNamespace(object))
    const store = (name: string): Promise<boolean> => {
      const namespace = declared.find(({ object }) => object.metadata.name === name)
      const fieldManager = namespace?.applier.policy.apply.fieldManager
      return this.#cluster.storeNamespace(namespace?.object ?? name, fieldManager)
    }
    await Promise.all([...new Set(objects.map(namespaceOf))].filter(isDefined).map(store))
  }

  /** The quotas and LimitRanges of the namespaces in question. */
  #limits(): KubeObject[] {
    const { destination, questions } = this.#setting
    const namespaces = new Set(questions.map(({ head }) => namespaceOf(head.object)))
    const all = objectsIn(this.#state.landingOn('head', destination)).filter(
      (object) => limitsPods(object) && namespaces.has(namespaceOf(object)),
    )
    // A quota alone would refuse the pods that an unknown LimitRange completes.
    const unknown = all.filter((object) => this.#server.vault.hasTokens(object)).map(namespaceOf)
    // A pod is sent without its priority class, which a scope may select.
    return all.filter(
      (object) => !unknown.includes(namespaceOf(object)) && !at(object, 'spec', 'scopeSelector'),
    )
  }

  /**
   * Puts the rules in force, and tells whether any of them can refuse a Namespace or definition.
   */
  async #govern(rules: readonly KubeObject[], permissions: Permissions): Promise<boolean> {
    const { questions, policies } = this.#setting
    const stored = new Set(await this.#cluster.govern([...new Set(rules)]))
    const complete = policies.filter(({ parameters }) =>
      parameters.every((each) => stored.has(each)),
    )
    const parts = complete.flatMap(({ policy, binding }) => [policy, binding])
    await this.#cluster.govern([...new Set(parts)])
    await this.#cluster.awaitAdmission()
    this.#server.knowsGrantsFor = (declared) => permissions.decide(declared)
    // The head of a parameter has taken the place of its base.
    for (const question of questions)
      if (stored.has(question.head.object)) this.#resultOf(question).wasSeeded = false
    return complete.length + permissions.objects.length > 0
  }

  async run(): Promise<Map<Question, Examined>> {
    const { questions, definitions, policies } = this.#setting
    const heads = questions.map(({ head }) => head)
    const first = questions.filter(isFirstStage)
    const rest = questions.filter((question) => !isFirstStage(question))
    const permissions = await Permissions.of(this.#state, heads, this.#cluster.api)
    const parameters = policies.flatMap((each) => each.parameters)
    const rules = [...parameters, ...this.#limits(), ...permissions.objects]
    const used = [...definitions.values()]
    const redefined = used.filter(({ base, head }) => !isEqual(base?.spec, head.spec))

    await Promise.all(
      objectsIn(heads)
        .filter(isCrd)
        .map((crd) => this.#cluster.discardLeftover(crd)),
    )
    await Promise.all(first.map((question) => this.#seed(question)))
    await Promise.all(first.map((question) => this.#ask(question)))
    await Promise.all([
      this.#cluster.define(used.map(({ base }) => base).filter(isDefined)),
      this.#storeNamespaces([...objectsIn(heads), ...rules]),
    ])
    await Promise.all(rest.map((question) => this.#seed(question)))
    await this.#cluster.define(redefined.map(({ head }) => head))
    const admitsFirstStage = await this.#govern(rules, permissions)
    await Promise.all(rest.map((question) => this.#ask(question)))
    if (admitsFirstStage)
      await Promise.all(first.map((question) => this.#askAboutAdmission(question)))
    await Promise.all(rest.map((question) => this.#askAboutPod(question)))
    await Promise.all(rest.map((question) => this.#askAboutCreation(question)))
    return this.#results
  }
}

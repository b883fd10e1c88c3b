import type { Need } from '../appliers/kind.ts'
import type { ThrowawayOptions } from '../cluster/throwaway.ts'
import { type DefinitionCatalog, isCustom } from '../definitions/catalog.ts'
import { DefinitionSearch } from '../definitions/search.ts'
import { type ClusterState, type Declared, objectsIn } from '../fleet/state.ts'
import type { Revisions } from '../git/revisions.ts'
import { groupKindOf } from '../manifest/kinds.ts'
import { isFluxGroup } from '../manifest/makers.ts'
import { groupOf, idOf, type KubeObject, refOf } from '../manifest/object.ts'
import { errorFinding, type Finding } from '../plan/finding.ts'
import type { ValidationSummary } from '../plan/plan.ts'
import { PINNED } from '../programs/pins.ts'
import type { Vault } from '../secrets/vault.ts'
import { ClusterError, UserError } from '../system/errors.ts'
import { throughGit, withCaveat } from '../targets/dry-run/caveats.ts'
import { needsOfObjects } from '../targets/dry-run/needs.ts'
import { judgeByGit } from '../targets/git.ts'
import type { ApplyResult } from '../targets/target.ts'
import { addsFields } from './early-start.ts'
import { Examination, type Setting } from './examine.ts'
import { conclude } from './findings.ts'
import { needsOfAccounts, needsRbac } from './permissions.ts'
import { type BoundPolicy, boundPolicies, canBeEvaluated, needsOfPolicies } from './policies.ts'
import { isOfPolicyEngine, needsOfPolicyEngines } from './policy-engines.ts'
import { type Question, type Questionnaire, select } from './selection.ts'
import { type ServerKind, SharedServer } from './server.ts'
import { refusalOfUnserved } from './unserved.ts'

/** What a throwaway cluster says of the head of one cluster. */
export interface Validation {
  verdicts: Map<Declared, ApplyResult>
  /** The objects that the server accepted or refused. */
  judged: Set<Declared>
  /** The verdicts hold the diffs too. */
  isTarget: boolean
}

export interface ValidatorSettings extends ThrowawayOptions {
  server: ServerKind
  /** The throwaway cluster is also what the head is compared with. */
  isTarget: boolean
  /** It is an error if no server can be had. */
  isRequired: boolean
  catalog: DefinitionCatalog
  vault: Vault
}

const HOLDS_VARIABLE = throughGit(
  'its name or kind holds a variable',
  'Pass a non-secret value with --var',
  'unknown-value',
)

const minorOfKubernetes = (version = ''): number => Number(/^v?1\.(\d+)/.exec(version)?.[1])

/** Asks a throwaway cluster about the objects of a change, before they are compared. */
export class Validator {
  readonly #server: SharedServer
  readonly #settings: ValidatorSettings
  readonly #search = new DefinitionSearch()
  readonly #summary: ValidationSummary = { objects: 0, notValidated: [] }
  #serverFindings: readonly Finding[] = []

  constructor(settings: ValidatorSettings) {
    this.#settings = settings
    this.#server = new SharedServer(settings.server, settings, settings.vault)
  }

  /** What was validated so far, in all clusters. */
  get summary(): ValidationSummary {
    return { ...this.#summary, notValidated: [...new Set(this.#summary.notValidated)].sort() }
  }

  /** What there is to say of the server, and of the definitions that could not be downloaded. */
  get findings(): Finding[] {
    return [...this.#serverFindings, ...this.#settings.catalog.findings]
  }

  /** Starts the server before anything is built, if the changed files show that it is needed. */
  prepare(revisions: Revisions): void {
    if (this.#settings.server === 'sandbox' && addsFields(revisions)) this.#server.start(false)
  }

  close(): Promise<void> {
    return this.#server.stop()
  }

  #policies(state: ClusterState, destination: string | undefined): BoundPolicy[] {
    return boundPolicies(objectsIn(state.landingOn('head', destination)), this.#settings.vault)
  }

  #isSendable({ head: { object } }: Question): boolean {
    const identity = `${object.apiVersion} ${object.kind} ${object.metadata.name}`
    return !identity.includes('${') && !this.#settings.vault.hasTokens(identity)
  }

  async #needsOf(state: ClusterState, selection: Questionnaire): Promise<Need[]> {
    const { destination, questions, rules } = selection
    const governed = rules.needs(state, destination)
    if (questions.length === 0) return governed
    const heads = questions.filter((each) => this.#isSendable(each)).map(({ head }) => head)
    const areMissing = await Promise.all(
      heads.map((head) => this.#settings.catalog.isMissing(state, head)),
    )
    if (areMissing.includes(false)) this.#server.start(needsRbac(state, heads))
    const missing = objectsIn(heads.filter((_, index) => areMissing[index]))
    const groups = [...new Set(missing.map(({ apiVersion }) => groupOf(apiVersion)))]
    const policies = this.#policies(state, destination)
    return [
      ...governed,
      ...needsOfObjects([...objectsIn(heads), ...policies.flatMap((each) => each.parameters)]),
      ...(groups.length > 0 ? await this.#search.next(state, destination, groups) : []),
      { kind: 'ResourceQuota' },
      { kind: 'LimitRange' },
      ...needsOfPolicies(policies),
      ...needsOfPolicyEngines(objectsIn(state.landingOn('head', destination))),
      ...needsOfAccounts(state, heads),
    ]
  }

  /** Asked while the cluster is expanded. Starts the server as soon as it is sure to be needed. */
  async needs(state: ClusterState): Promise<Need[]> {
    const selections = select(state, this.#settings.isTarget)
    return (await Promise.all(selections.map((each) => this.#needsOf(state, each)))).flat()
  }

  /** Only a throwaway target lists what it cannot validate as unchecked. */
  #unsent(question: Question, caveat: Finding): ApplyResult {
    return this.#settings.isTarget ? withCaveat(judgeByGit(question), caveat) : {}
  }

  #undefined(state: ClusterState, question: Question): ApplyResult {
    const { applier, object } = question.head
    const byGit = judgeByGit(question)
    const isOnlyNoise = byGit.fields?.every((field) =>
      applier.policy.apply.isNoise?.(field, object),
    )
    if (isOnlyNoise) return this.#settings.isTarget ? byGit : {}
    if (question.isEdited || question.hasNewRules || state.workspace.all)
      this.#summary.notValidated.push(this.#settings.vault.display(idOf(refOf(object))))
    const because = `the cluster does not know ${object.kind} in ${object.apiVersion}`
    const remedy =
      'Pass its definition with --crds or --schemas, or choose another --kubernetes-version'
    return this.#unsent(question, throughGit(because, remedy, 'unknown-kind'))
  }

  /** The policies that the server is to hold. The others are counted. */
  #policiesToEvaluate(state: ClusterState, destination: string | undefined): BoundPolicy[] {
    const { vault } = this.#settings
    // The base of an edited parameter is stored too, with its secrets.
    const hadSecrets = (parameter: KubeObject): boolean =>
      vault.hasSecrets(objectsIn(state.owners('base', destination, refOf(parameter))))
    const all = this.#policies(state, destination)
    const chosen = all.filter(
      (each) => canBeEvaluated(each, vault) && !each.parameters.some(hadSecrets),
    )
    const ofEngines = objectsIn(state.landingOn('head', destination)).filter(isOfPolicyEngine)
    const count = all.length - chosen.length + ofEngines.length
    if (count > 0)
      this.#summary.policiesNotEvaluated = (this.#summary.policiesNotEvaluated ?? 0) + count
    return chosen
  }

  async #ask(state: ClusterState, setting: Setting, { verdicts, judged }: Validation) {
    const { isTarget, kubernetesVersion } = this.#settings
    const heads = setting.questions.map(({ head }) => head)
    const cluster = await this.#server.empty(needsRbac(state, heads))
    const { api } = cluster
    this.#serverFindings = api.findings
    const mayBeOutdated =
      !kubernetesVersion &&
      !isTarget &&
      minorOfKubernetes(await api.kubernetesVersion()) < minorOfKubernetes(PINNED.kubernetes)

    for (const [question, examined] of await new Examination(cluster, state, setting).run()) {
      const { head } = question
      const definition = setting.definitions.get(groupKindOf(head.object))
      const { findings = [] } = examined.verdict
      if (findings.some(({ code }) => code === 'unknown-kind')) {
        const refusal = await refusalOfUnserved(state, question, definition, api)
        const refused = refusal && { ...judgeByGit(question), findings: [refusal] }
        verdicts.set(head, refused ?? this.#undefined(state, question))
        if (refused) judged.add(head)
      } else {
        const circumstances = { state, question, definition, mayBeOutdated }
        verdicts.set(head, conclude(examined, circumstances, isTarget))
        if (!findings.some(({ level }) => level === 'unchecked')) judged.add(head)
      }
    }
  }

  async #validate(state: ClusterState, asked: Questionnaire, validation: Validation) {
    const { destination } = asked
    const policies = this.#policiesToEvaluate(state, destination)
    const sendable = asked.questions.filter((each) => this.#isSendable(each))
    const definitions = await this.#settings.catalog.definitionsFor(state, destination, [
      ...sendable.map(({ head }) => head.object),
      ...policies.flatMap(({ parameters }) => parameters),
    ])
    const isKnown = (object: KubeObject): boolean =>
      !isCustom(object) ||
      definitions.has(groupKindOf(object)) ||
      isFluxGroup(groupOf(object.apiVersion))
    const questions: Question[] = []
    for (const question of asked.questions) {
      const { head } = question
      if (!this.#isSendable(question))
        validation.verdicts.set(head, this.#unsent(question, HOLDS_VARIABLE))
      else if (isKnown(head.object)) questions.push(question)
      else validation.verdicts.set(head, this.#undefined(state, question))
    }
    if (questions.length > 0)
      await this.#ask(state, { destination, questions, definitions, policies }, validation)
  }

  /** Undefined if no server can be had. If the server is the target, that failure is thrown. */
  async validate(state: ClusterState): Promise<Validation | undefined> {
    const { isTarget, isRequired } = this.#settings
    const validation: Validation = { verdicts: new Map(), judged: new Set(), isTarget }
    try {
      for (const selection of select(state, isTarget))
        if (selection.questions.length > 0) await this.#validate(state, selection, validation)
    } catch (error) {
      if (isTarget || !(error instanceof ClusterError || error instanceof UserError)) throw error
      this.#summary.unavailable = error.message
      if (isRequired) this.#serverFindings = [errorFinding('cluster-unreachable', error.message)]
      return undefined
    }
    this.#summary.objects += validation.judged.size
    return validation
  }
}

import type { Capabilities } from '../../appliers/helm-release/template.ts'
import type { ThrowawayApi } from '../../cluster/throwaway.ts'
import { isDefined } from '../../lib/collections.ts'
import { isEqual, type Json } from '../../manifest/json.ts'
import { definedKind, groupKindOf, isBuiltInGroup } from '../../manifest/kinds.ts'
import { groupOf, isCrd, isNamespace, type KubeObject, namespaceOf } from '../../manifest/object.ts'
import type { TargetName } from '../../plan/codes.ts'
import { asExistingFault, warning } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { examine } from '../dry-run/apply.ts'
import { notValidated, withCaveat, withRemark } from '../dry-run/caveats.ts'
import { Expectations } from '../dry-run/pending-objects.ts'
import { NOTHING_LIVE } from '../dry-run/variables.ts'
import { diffBuilds, GitTarget, judgeByGit } from '../git.ts'
import type { Candidate, Judgement, Remark, Surroundings, Verdict } from '../target.ts'
import fluxDefinitions from './flux-crds.json' with { type: 'json' }
import { Seeder } from './seed.ts'

export interface ThrowawaySettings {
  name: 'sandbox' | 'kind'
  start(): Promise<ThrowawayApi>
  /** The version that a cluster would have, found without starting one. */
  kubernetesVersion(): Promise<string | undefined>
  /** Those of `--crds`. */
  definitions: readonly KubeObject[]
  all: boolean
  vault: Vault
}

const ALWAYS_THERE = /^(default|kube-system|kube-public|kube-node-lease|flux-system)$/

const isFirstStage = ({ head }: Candidate): boolean => isCrd(head.object) || isNamespace(head.object)
const byKind = (objects: readonly KubeObject[]): Map<string, KubeObject> =>
  new Map(objects.filter(isCrd).map((crd) => [definedKind(crd), crd]))

/** Seeds a new cluster with the base, examines the head as for a live one, and removes it. Deletions follow from Git. */
export class ThrowawayTarget extends GitTarget {
  override readonly name: TargetName
  readonly #settings: ThrowawaySettings

  constructor(settings: ThrowawaySettings) {
    super()
    this.name = settings.name
    this.#settings = settings
  }

  override async capabilities(): Promise<Partial<Capabilities>> {
    return { kubernetesVersion: await this.#settings.kubernetesVersion() }
  }

  /** For each custom kind in use, its definition at each revision. */
  async #definitions(
    candidates: Candidate[],
    surroundings: Surroundings,
  ): Promise<{ base: KubeObject | undefined; head: KubeObject }[]> {
    const custom = candidates.filter(({ head }) => !isBuiltInGroup(groupOf(head.object.apiVersion)))
    const [inBase, inHead] = [byKind(surroundings.base), byKind(surroundings.head)]
    const elsewhere = byKind([...(fluxDefinitions as unknown as KubeObject[]), ...this.#settings.definitions])
    const isUnknown = (candidate: Candidate): boolean =>
      judgeByGit(candidate).action !== undefined &&
      ![inHead, elsewhere].some((known) => known.has(groupKindOf(candidate.head.object)))
    const inCharts = byKind(custom.some(isUnknown) ? await surroundings.chartDefinitions() : [])
    return [...new Set(custom.map(({ head }) => groupKindOf(head.object)))].flatMap((kind) => {
      const steady = elsewhere.get(kind) ?? inCharts.get(kind)
      const head = inHead.get(kind) ?? steady
      return head ? [{ base: inBase.get(kind) ?? (inHead.has(kind) ? undefined : steady), head }] : []
    })
  }

  #isGuess(value: Json | undefined): boolean {
    return this.#settings.vault.entriesIn(value ?? null).some((hidden) => hidden.template && hidden.value === undefined)
  }

  /** The server's verdict, corrected for what seeding could not or would not reproduce. */
  #reconciled(candidate: Candidate, verdict: Verdict, wasSeeded: boolean, expectations: Expectations): Verdict {
    const byGit = judgeByGit(candidate)
    const isRefused = verdict.remarks?.some(({ finding }) => finding.level === 'errors')
    const isEdited = byGit.action !== undefined || expectations.redefines(candidate.head.object) || this.#settings.all
    if (!isEdited) {
      // It presumably runs in the real cluster, which may differ from this one.
      const asExisting = ({ finding, path }: Remark): Remark => ({
        finding: asExistingFault(finding),
        path,
      })
      return { ...byGit, remarks: verdict.remarks?.filter(({ finding }) => finding.level === 'errors').map(asExisting) }
    }
    const isImmutable = verdict.recreates || verdict.remarks?.some(({ finding }) => finding.code === 'immutable-field')
    if (isImmutable && byGit.fields?.every(({ before, after }) => this.#isGuess(before) !== this.#isGuess(after))) {
      return withCaveat(
        byGit,
        notValidated(
          'an immutable field changes to or from a variable whose value is unknown',
          'Pass a non-secret value with --var',
        ),
      )
    }
    if (isRefused) return verdict
    if (candidate.base && candidate.head.object.kind === 'Pod') {
      return withCaveat(
        byGit,
        notValidated(
          'no Pod is ever stored, and most fields of an existing one are immutable',
          'Use the cluster target',
        ),
      )
    }
    if (!wasSeeded || isCrd(candidate.head.object)) return { ...byGit, remarks: verdict.remarks }
    const fields = verdict.fields?.filter(({ cause }) => cause === 'change') ?? []
    return fields.length > 0 || verdict.recreates
      ? { ...verdict, fields, cause: 'change' }
      : { untouched: verdict.untouched, remarks: verdict.remarks }
  }

  async #examineAll(
    api: ThrowawayApi,
    candidates: Candidate[],
    surroundings: Surroundings,
    definitions: { base: KubeObject | undefined; head: KubeObject }[],
  ): Promise<Verdict[]> {
    const { vault } = this.#settings
    const seeder = new Seeder(api, vault)
    const expectations = new Expectations(surroundings)
    const examiner = { api, read: api.get.bind(api), vault, expectations, isThrowaway: true, isScratch: true }
    const edited = candidates.filter(({ base, head }) => base && diffBuilds(base.object, head.object).length > 0)
    const seeded = new Set<Candidate>()
    const verdicts = new Map<Candidate, Verdict>()
    const seed = (chosen: Candidate[]): Promise<unknown> =>
      Promise.all(
        chosen.map(
          async (candidate) => candidate.base && (await seeder.store(candidate.base.object)) && seeded.add(candidate),
        ),
      )
    const judge = (chosen: Candidate[]): Promise<unknown> =>
      Promise.all(
        chosen.map(async (candidate) =>
          verdicts.set(
            candidate,
            this.#reconciled(
              candidate,
              await examine(examiner, candidate, NOTHING_LIVE),
              seeded.has(candidate),
              expectations,
            ),
          ),
        ),
      )

    await seed(edited.filter(isFirstStage))
    await judge(candidates.filter(isFirstStage))
    const declared = new Map(
      surroundings.head.filter(isNamespace).map((namespace) => [namespace.metadata.name, namespace]),
    )
    const names = new Set(candidates.map(({ head }) => namespaceOf(head.object)).filter(isDefined))
    const bare = (name: string): KubeObject => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } })
    const storeNamespace = async (name: string): Promise<boolean> =>
      (await seeder.store(declared.get(name) ?? bare(name))) || seeder.store(bare(name))
    await Promise.all([
      seeder.define(definitions.map(({ base }) => base).filter(isDefined)),
      ...[...names].map(storeNamespace),
    ])
    await seed(edited.filter((candidate) => !isFirstStage(candidate)))
    await seeder.define(definitions.filter(({ base, head }) => !isEqual(base?.spec, head.spec)).map(({ head }) => head))
    await judge(candidates.filter((candidate) => !isFirstStage(candidate)))

    const warned = new Set<string>()
    return candidates.map((candidate) => {
      const verdict = verdicts.get(candidate) ?? {}
      const namespace = namespaceOf(candidate.head.object)
      if (
        !verdict.action ||
        !namespace ||
        ALWAYS_THERE.test(namespace) ||
        expectations.declaresNamespace(namespace) ||
        warned.has(namespace)
      )
        return verdict
      warned.add(namespace)
      const finding = warning(
        'undeclared-namespace',
        `Git does not declare the namespace ${namespace}. Flux fails unless it exists in the cluster.`,
      )
      return withRemark(verdict, { finding, path: ['metadata', 'namespace'] })
    })
  }

  override async judge(candidates: Candidate[], surroundings: Surroundings): Promise<Judgement> {
    const all = [...candidates, ...surroundings.rendered]
    const needsLook = all.filter(
      (candidate) => !isFirstStage(candidate) || this.#settings.all || judgeByGit(candidate).action,
    )
    const verdicts = new Map<Candidate, Verdict>()
    if (this.#settings.all || needsLook.some((candidate) => judgeByGit(candidate).action)) {
      const definitions = await this.#definitions(needsLook, surroundings)
      const api = await this.#settings.start()
      const examined = await this.#examineAll(api, needsLook, surroundings, definitions).finally(() => api.remove())
      for (const [index, candidate] of needsLook.entries()) verdicts.set(candidate, examined[index] ?? {})
    }
    const verdictOf = (candidate: Candidate): Verdict => verdicts.get(candidate) ?? judgeByGit(candidate)
    return {
      verdicts: candidates.map(verdictOf),
      renderedRemarks: surroundings.rendered.map((candidate) => verdictOf(candidate).remarks ?? []),
    }
  }
}

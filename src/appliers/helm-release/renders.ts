import { setTimeout as sleep } from 'node:timers/promises'
import type { Json } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import type { CacheFolder } from '../../net/cache.ts'
import { asFailure, Failure } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { takesShortcuts } from '../../system/shortcuts.ts'
import { cachedTemplate } from './cached-template.ts'
import type { ServedApis } from './capabilities.ts'
import type { PreparedChart } from './chart-files.ts'
import { type Renders, withStandIns } from './noise.ts'
import { OutputParser, type Templated } from './output.ts'
import { type Answers, helpersFile, isApiQuestion, isRandom } from './pinning.ts'
import type { TemplateRun } from './template.ts'
import { tokensOf } from './template-actions.ts'

// This zone's offset is no whole number of hours, so even the minutes of a time differ from UTC.
const OTHER_TIME_ZONE = 'Asia/Kathmandu'

const STOP: Answers = { random: 'stop', undecidedApis: 'stop' }
const ABSENT: Answers = { random: 'first', undecidedApis: 'absent' }
const SERVED: Answers = { random: 'first', undecidedApis: 'served' }

export interface RenderJob
  extends Pick<
    TemplateRun,
    'helm' | 'release' | 'targetPaths' | 'kubernetesVersion' | 'isUpgrade'
  > {
  chart: PreparedChart
  /** Holds a token wherever a value is secret or unknown. */
  values: Json
  vault: Vault
  apis: ServedApis
  validatesSchema: boolean
  postRendersHooks: boolean
  cacheFolder: CacheFolder
}

export interface RenderResult {
  renders: Renders
  /** The outcome under the opposite answer about undecided APIs, if that is another. */
  otherwise?: Renders | Failure
  /** The chart fails unless they are served. */
  areAssumedServed?: boolean
}

type Result = Templated[] | Failure

/** Runs helm on one release as often as it takes to tell what is steady, and no more. */
class ChartRenderer {
  readonly #job: RenderJob
  readonly #parser: OutputParser
  readonly #actionsInData: Map<string, string>
  readonly #tokensInData: string[]

  constructor(job: RenderJob) {
    this.#job = job
    this.#parser = new OutputParser(job.postRendersHooks, job.vault, job.chart.definitions)
    this.#actionsInData = job.chart.calls.actionsInData(job.values)
    this.#tokensInData = [...this.#actionsInData.keys()].flatMap(tokensOf)
  }

  /** Without answers, the chart is rendered as it is. */
  async run(answers: Answers | undefined, options: Partial<TemplateRun> = {}): Promise<Result> {
    const { values, vault, apis, isUpgrade, validatesSchema, cacheFolder } = this.#job
    const pinning = answers && {
      helpers: helpersFile(answers, { apis, isUpgrade, actionsInData: this.#actionsInData }),
      includesTpl: this.#actionsInData.size > 0,
    }
    // Text that is handed to `tpl` may escape pinning.
    const isSteady = answers && this.#actionsInData.size === 0
    const output = await cachedTemplate({
      ...this.#job,
      edition: { pinning, withSchemas: validatesSchema },
      cacheFolder: isSteady && !vault.hasSecrets(values) ? cacheFolder : undefined,
      isTrial: answers === STOP,
      values: withStandIns(values, vault, false),
      apiVersions: apis.served,
      ...options,
    })
    return output instanceof Failure ? output : this.#parser.parse(output)
  }

  /** Shows what escaped pinning, as text does that a chart reformats before it calls `tpl`. */
  async #again(answers: Answers | undefined): Promise<Result | undefined> {
    if (answers && this.#actionsInData.size === 0) return undefined
    const mayReadClock = !answers || this.#tokensInData.includes('now')
    if (mayReadClock) await sleep(1000 - (Date.now() % 1000))
    return this.run(answers, { timeZone: OTHER_TIME_ZONE })
  }

  /** Adds the renders that show what is random and what depends on a stand-in. */
  async #complete(
    first: Templated[],
    answers: Answers | undefined,
    mayBeRandom: boolean,
  ): Promise<Renders> {
    const { values, vault } = this.#job
    const [again, second, withOtherStandIns] = await Promise.all([
      this.#again(answers),
      answers && mayBeRandom ? this.run({ ...answers, random: 'second' }) : undefined,
      vault.hasTokens(values)
        ? this.run(answers, { values: withStandIns(values, vault, true) })
        : undefined,
    ])
    if (withOtherStandIns instanceof Failure) throw withOtherStandIns
    const optional = (result?: Result): Templated[] | undefined =>
      result instanceof Failure ? undefined : result
    return { first, again: optional(again), second: optional(second), withOtherStandIns }
  }

  /**
   * The chart as it is gives the error with the right positions, or works where pinned values do
   * not serve.
   */
  async #afterFailure(failure: Failure): Promise<RenderResult> {
    const isAltered = this.#job.chart.hasPinnedCalls || this.#actionsInData.size > 0
    const first = isAltered ? await this.run(undefined) : failure
    if (first instanceof Failure) throw first
    return { renders: await this.#complete(first, undefined, false) }
  }

  async render(): Promise<RenderResult> {
    const { chart, apis } = this.#job
    const useShortcuts = takesShortcuts()
    const mayBeRandom = !useShortcuts || chart.calls.isRandom || this.#tokensInData.some(isRandom)
    const asks = chart.calls.asksAboutApis || this.#tokensInData.some(isApiQuestion)
    const mayAsk = !useShortcuts || (asks && !apis.isComplete)

    // Most releases reach neither a random function nor an undecided API, and one render that stops
    // at them proves it.
    const proof = useShortcuts && (mayBeRandom || mayAsk) ? await this.run(STOP) : undefined
    if (Array.isArray(proof)) return { renders: await this.#complete(proof, ABSENT, false) }

    const [ifAbsent, ifServed] = await Promise.all([
      this.run(ABSENT),
      mayAsk ? this.run(SERVED) : undefined,
    ])
    if (ifAbsent instanceof Failure) {
      if (!Array.isArray(ifServed)) return this.#afterFailure(ifAbsent)
      return {
        renders: await this.#complete(ifServed, SERVED, mayBeRandom),
        otherwise: ifAbsent,
        areAssumedServed: true,
      }
    }
    const renders = await this.#complete(ifAbsent, ABSENT, mayBeRandom)
    if (ifServed instanceof Failure) return { renders, otherwise: ifServed }
    // The parser gives the same value for the same text.
    const isSame = (other: Templated[]): boolean =>
      other.length === ifAbsent.length && other.every((each, index) => each === ifAbsent[index])
    if (!ifServed || isSame(ifServed)) return { renders }
    return { renders, otherwise: await this.#complete(ifServed, SERVED, mayBeRandom) }
  }
}

export const renderChart = (job: RenderJob): Promise<RenderResult> =>
  new ChartRenderer(job).render()

/**
 * One pinned render that is given every undecided API, or nothing if it fails. Equal values give
 * equal objects.
 */
export async function renderOnce(job: RenderJob): Promise<KubeObject[] | undefined> {
  const result = await new ChartRenderer(job).run(SERVED).catch(asFailure)
  return result instanceof Failure ? undefined : result.map(({ object }) => object)
}

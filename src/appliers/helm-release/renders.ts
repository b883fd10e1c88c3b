import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { writeFiles } from '../../files/disk.ts'
import type { Json } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { asFailure, Failure } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { inBuildDirectory } from '../../system/temp-dirs.ts'
import type { ServedApis } from './capabilities.ts'
import { isSchema, type PreparedChart } from './chart-files.ts'
import { generatedToken, type Renders, withStandIns } from './noise.ts'
import { OutputParser, type Templated } from './output.ts'
import { type Answers, HELPERS_FILE, helpersFile, isRandom } from './pinning.ts'
import { helmTemplate, type TemplateRun } from './template.ts'
import { tokensOf } from './template-actions.ts'

// Its offset is no whole number of hours, so even a time printed to the minute differs from UTC.
const OTHER_TIME_ZONE = 'Asia/Kathmandu'

const STOP: Answers = { random: 'stop', undecidedApis: 'stop' }
const ABSENT: Answers = { random: 'first', undecidedApis: 'absent' }
const SERVED: Answers = { random: 'first', undecidedApis: 'served' }

export interface RenderJob extends Pick<TemplateRun, 'helm' | 'release' | 'kubernetesVersion' | 'isUpgrade'> {
  chart: PreparedChart
  /** Holds a token wherever a value is secret or unknown. */
  values: Json
  vault: Vault
  apis: ServedApis
  validatesSchema: boolean
  postRendersHooks: boolean
}

export interface Outcome {
  renders: Renders
  /** The outcome under the opposite answer about undecided APIs, if that is another. */
  otherwise?: Renders | Failure
}

type Result = Templated[] | Failure

/** Runs helm on one release as often as it takes to tell what is steady, and no more. */
class Renderer {
  readonly #job: RenderJob
  readonly #workspace: string
  readonly #parser: OutputParser
  readonly #actionsInData: Map<string, string>
  readonly #tokensInData: string[]
  #isUnpinned = false

  constructor(job: RenderJob, workspace: string) {
    this.#job = job
    this.#workspace = workspace
    this.#parser = new OutputParser(job.postRendersHooks, generatedToken(job.vault))
    this.#actionsInData = job.chart.calls.actionsInData(job.values)
    this.#tokensInData = [...this.#actionsInData.keys()].flatMap(tokensOf)
  }

  #writeChart(rewritten: [string, string][]): void {
    const { chart, validatesSchema } = this.#job
    const files = [...chart.tree.files].filter(([path]) => validatesSchema || !isSchema(path))
    const contents = files.map(([path, file]): [string, Buffer | string] => [path, file.read()])
    writeFiles(join(this.#workspace, 'chart'), new Map([...contents, ...rewritten]))
  }

  async #run(answers: Answers, options: Partial<TemplateRun> = {}): Promise<Result> {
    const { values, vault, apis, isUpgrade } = this.#job
    const helpers = helpersFile(answers, { apis, isUpgrade, actionsInData: this.#actionsInData })
    writeFiles(join(this.#workspace, 'chart'), [[HELPERS_FILE, helpers]])
    const output = await helmTemplate({
      ...this.#job,
      workspace: this.#workspace,
      values: withStandIns(values, vault, false),
      apiVersions: apis.served,
      ...options,
    })
    return output instanceof Failure ? output : this.#parser.parse(output)
  }

  /** Adds the renders that show what is random and what depends on a stand-in. */
  async #complete(first: Templated[], answers: Answers, needs: { again: boolean; second: boolean }): Promise<Renders> {
    const { values, vault } = this.#job
    const renders: Renders = { first }
    const optional = (result: Result): Templated[] | undefined => (result instanceof Failure ? undefined : result)
    if (needs.again) {
      // A clock that escaped pinning must have moved on.
      if (this.#isUnpinned || this.#tokensInData.includes('now')) await sleep(1000 - (Date.now() % 1000))
      renders.again = optional(await this.#run(answers, { timeZone: OTHER_TIME_ZONE }))
    }
    if (needs.second) renders.second = optional(await this.#run({ ...answers, random: 'second' }))
    if (!vault.hasTokens(values)) return renders
    const withOtherStandIns = await this.#run(answers, { values: withStandIns(values, vault, true) })
    if (withOtherStandIns instanceof Failure) throw withOtherStandIns
    return { ...renders, withOtherStandIns }
  }

  /** The chart as it is: it gives the error with the right positions, or it works where pinning does not. */
  async #unpinned(answers: Answers): Promise<Outcome> {
    this.#isUnpinned = true
    this.#writeChart([])
    const first = await this.#run(answers)
    if (first instanceof Failure) throw first
    return { renders: await this.#complete(first, answers, { again: true, second: false }) }
  }

  renderOnce(): Promise<Result> {
    this.#writeChart(this.#job.chart.pinnedTemplates(this.#tokensInData.length > 0))
    return this.#run(SERVED)
  }

  async render(): Promise<Outcome> {
    const { chart, apis } = this.#job
    const tokensInData = this.#tokensInData
    const rewritten = chart.pinnedTemplates(tokensInData.length > 0)
    const mayBeRandom = chart.calls.isRandom || tokensInData.some(isRandom)
    const mayAsk = (chart.calls.asksAboutApis || tokensInData.length > 0) && !apis.isComplete
    // Text that a chart reformats before it calls `tpl` escapes pinning.
    const again = tokensInData.length > 0
    const useShortcuts = process.env.FLUX_PLAN_SHORTCUTS !== 'off'
    this.#writeChart(rewritten)

    // Most releases reach neither a random function nor an undecided API, and one render that stops at them proves it.
    if (useShortcuts && (mayBeRandom || mayAsk)) {
      const first = await this.#run(STOP)
      if (!(first instanceof Failure)) return { renders: await this.#complete(first, ABSENT, { again, second: false }) }
    }

    const needs = { again, second: mayBeRandom || !useShortcuts }
    const ifAbsent = await this.#run(ABSENT)
    const ifServed = mayAsk || !useShortcuts ? await this.#run(SERVED) : ifAbsent
    if (ifAbsent instanceof Failure) {
      if (!(ifServed instanceof Failure))
        return { renders: await this.#complete(ifServed, SERVED, needs), otherwise: ifAbsent }
      if (rewritten.length === 0) throw ifAbsent
      return this.#unpinned(ABSENT)
    }
    const renders = await this.#complete(ifAbsent, ABSENT, needs)
    if (ifServed instanceof Failure) return { renders, otherwise: ifServed }
    const isSame = ifServed.length === ifAbsent.length && ifServed.every((each, index) => each === ifAbsent[index])
    return isSame ? { renders } : { renders, otherwise: await this.#complete(ifServed, SERVED, needs) }
  }
}

export function renderChart(job: RenderJob): Promise<Outcome> {
  return inBuildDirectory((workspace) => new Renderer(job, workspace).render())
}

/** One pinned render that is given every undecided API, or nothing if it fails. Equal values give equal objects. */
export async function renderOnce(job: RenderJob): Promise<KubeObject[] | undefined> {
  const result = await inBuildDirectory((workspace) => new Renderer(job, workspace).renderOnce()).catch(asFailure)
  return result instanceof Failure ? undefined : result.map(({ object }) => object)
}

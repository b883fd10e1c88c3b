import type { Json, JsonMap } from '../../manifest/json.ts'
import { parseYaml, YamlError } from '../../manifest/yaml.ts'
import { uncheckedFinding } from '../../plan/finding.ts'
import { withEmbeddedRevealed } from '../../secrets/embedded.ts'
import { concealCutOffKeys } from '../../secrets/keys.ts'
import type { Vault } from '../../secrets/vault.ts'
import {
  dependsOnHidden,
  describePointer,
  ExpansionFailure,
  type PositionedFinding,
  refused,
} from './faults.ts'
import type { InputSet } from './input-sets.ts'
import { TemplateStandIns } from './stand-ins.ts'
import {
  type Job,
  type Output,
  runTemplates,
  type TemplateEngine,
  type TemplateFailure,
  type TemplateResult,
  writeAsYaml,
} from './template/run.ts'
import { isEntry, positionIn, type Template, type WrittenTemplate } from './templates.ts'

/** What one template yields for one input set. */
export interface RenderedTemplate {
  template: Template
  set: InputSet | undefined
  documents: Json[]
}

export interface TemplateTools {
  engine: TemplateEngine
  vault: Vault
}

type TemplateAndInputs = Omit<RenderedTemplate, 'documents'>

/** As "spec.resources[1] with spec.inputs[0]". */
export function describeSubject({ template, set }: TemplateAndInputs): string {
  const origins = set?.origins.map(({ holder, pointer }) =>
    holder.kind === 'ResourceSet'
      ? describePointer(pointer)
      : `an input set of ${holder.metadata.name}`,
  )
  return describePointer(template.pointer) + (origins ? ` with ${origins.join(' and ')}` : '')
}

async function withTexts(
  written: WrittenTemplate[],
  { engine, vault }: TemplateTools,
): Promise<Template[]> {
  const revealed = written.map((template) => ({
    ...template,
    content: withEmbeddedRevealed(template.content, vault),
  }))
  const entries = revealed.filter(isEntry)
  const texts = await writeAsYaml(
    engine,
    entries.map(({ content }) => content),
  )
  return revealed.map((template) => ({
    ...template,
    text: texts[entries.indexOf(template)] ?? String(template.content),
  }))
}

class TemplateRenderer {
  readonly #templates: Template[]
  readonly #sets: (InputSet | undefined)[]
  readonly #vault: Vault
  readonly #standIns: TemplateStandIns
  /** False if a Secret's value is written in a template, since a cause may repeat a part of it. */
  readonly #mayQuote: boolean

  constructor(
    templates: Template[],
    sets: (InputSet | undefined)[],
    vault: Vault,
    mayQuote: boolean,
  ) {
    this.#templates = templates
    this.#sets = sets
    this.#vault = vault
    this.#mayQuote = mayQuote
    this.#standIns = new TemplateStandIns(
      [templates.map(({ text }) => text), sets.map((set) => set?.values ?? null)],
      vault,
    )
  }

  /** Everything that an output can draw on. Through `set`, one template reaches the next. */
  #sourcesOf(set: InputSet | undefined): Json {
    return [this.#templates.map(({ text }) => text), set?.values ?? null]
  }

  /** Whether the real values would fail in the same way. */
  #isCertain(
    failure: TemplateFailure,
    other: TemplateResult,
    { template, set }: TemplateAndInputs,
  ): boolean {
    if (failure.kind === 'syntax') {
      const [action = ''] = template.text.slice(failure.offset).split('>>', 1)
      return !this.#vault.hasTokens(action)
    }
    if (!this.#vault.hasTokens([template.text, set?.values ?? null])) return true
    const otherUses =
      'failure' in other && other.failure.offset === failure.offset ? other.failure.uses : undefined
    return (
      !!failure.uses &&
      !!otherUses &&
      this.#standIns.steeringOffset(failure.uses, otherUses) === undefined
    )
  }

  #toFailure(failure: TemplateFailure, other: TemplateResult): ExpansionFailure {
    const template = this.#templates[failure.template ?? -1]
    const subject = template && { template, set: this.#sets[failure.set ?? -1] }
    const position = template && positionIn(template, failure.offset)
    const name = subject ? describeSubject(subject) : 'A template'
    const cause = this.#mayQuote ? `: ${failure.message}` : ''
    if (failure.kind === 'unsupported' || !subject) {
      const remedy = 'Check its objects by hand.'
      return new ExpansionFailure(
        uncheckedFinding('unsupported', `${name} cannot be rendered here${cause}.`, { remedy }),
        position,
      )
    }
    if (!this.#isCertain(failure, other, subject)) {
      const message = `${name} fails${cause}. A secret or unknown value was replaced by a stand-in, which may be the cause.`
      return new ExpansionFailure(dependsOnHidden(message), position)
    }
    if (failure.kind === 'fault')
      return refused(`${name} fails${cause}`, 'Fix the input or the template.', position)
    return refused(
      `${name} is no valid template${cause}`,
      'Fix it, or write a literal << as << "<<" >>.',
      position,
    )
  }

  #parse(text: string, subject: TemplateAndInputs, isCertain: boolean): Json[] | undefined {
    try {
      return parseYaml(text, { lastKeyWins: true }).map((document) =>
        concealCutOffKeys(document, () => text, this.#vault),
      )
    } catch (error) {
      if (!(error instanceof YamlError)) throw error
      if (!isCertain) return undefined
      const cause = `${describeSubject(subject)} renders invalid YAML: ${error.message}`
      // Where no action adds or removes a line, the output's line is the template's.
      const lines = subject.template.text.split('\n')
      const isAligned = error.line !== undefined && lines.length === text.split('\n').length
      const offset = isAligned ? lines.slice(0, error.line).join('\n').length : undefined
      throw refused(
        cause,
        'Check its indentation, and pass values through quote.',
        positionIn(subject.template, offset),
      )
    }
  }

  /**
   * The documents of one output, or the offset of the action at which a hidden value decides them.
   */
  #read(
    output: Output,
    other: Output,
    subject: TemplateAndInputs,
  ): Json[] | { offset: number | undefined } {
    const offset = this.#standIns.steeringOffset(output.uses, other.uses)
    if (offset !== undefined) return { offset }
    const otherText = this.#standIns.restored(other.text)
    const isOnlyCopied = otherText === output.text
    const documents = this.#parse(output.text, subject, isOnlyCopied)
    if (documents && isOnlyCopied) return documents
    const others = documents && this.#parse(otherText, subject, false)
    return (
      (others &&
        this.#standIns.withDerivedConcealed(documents, others, this.#sourcesOf(subject.set))) ?? {
        offset,
      }
    )
  }

  async render(
    engine: TemplateEngine,
  ): Promise<{ rendered: RenderedTemplate[]; unknown: PositionedFinding[] }> {
    const job: Job = {
      templates: this.#templates.map(({ text }) => text),
      sets: this.#sets.map((set): JsonMap | undefined => set?.values),
      standIns: this.#standIns.tokens,
    }
    const [first, other = first] = await Promise.all([
      runTemplates(engine, job),
      job.standIns.length > 0 ? runTemplates(engine, this.#standIns.respelled(job)) : undefined,
    ])
    if ('failure' in first) throw this.#toFailure(first.failure, other)
    if ('failure' in other) throw this.#toFailure({ ...other.failure, uses: undefined }, first)
    const rendered: RenderedTemplate[] = []
    const unknown = new Map<Template, PositionedFinding>()
    for (const [row, template] of this.#templates.entries()) {
      for (const [column, set] of this.#sets.entries()) {
        const [output, otherOutput] = [first, other].map(
          ({ outputs }) => outputs[row]?.[column],
        ) as [Output, Output]
        const result = this.#read(output, otherOutput, { template, set })
        if (Array.isArray(result)) rendered.push({ template, set, documents: result })
        else if (!unknown.has(template)) {
          const message = `What ${describeSubject({ template, set })} yields is decided by a secret or unknown value.`
          unknown.set(template, {
            finding: dependsOnHidden(message),
            position: positionIn(template, result.offset),
          })
        }
      }
    }
    return { rendered, unknown: [...unknown.values()] }
  }
}

/**
 * Renders each template for each set, or once if there is no set. What a hidden value decides is
 * left out, as unknown.
 */
export async function renderDocuments(
  written: WrittenTemplate[],
  sets: InputSet[],
  tools: TemplateTools,
): Promise<{ rendered: RenderedTemplate[]; unknown: PositionedFinding[] }> {
  const { engine, vault } = tools
  const holdsSecret = vault
    .entriesIn(written.map(({ content }) => content))
    .some(({ embedded }) => embedded)
  const templates = await withTexts(written, tools)
  return new TemplateRenderer(
    templates,
    sets.length > 0 ? sets : [undefined],
    vault,
    !holdsSecret,
  ).render(engine)
}

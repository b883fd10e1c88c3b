import { type FileTree, type TreeFile, textOf } from '../../files/tree.ts'
import { cached, once } from '../../lib/memo.ts'
import { type Json, scalarsOf } from '../../manifest/json.ts'
import { tryParseYaml } from '../../manifest/yaml.ts'
import { isApiQuestion, isRandom, pinned } from './pinning.ts'
import { actionsIn, literalOf, rewriteAction, tokensOf } from './template-actions.ts'

const API = /^[a-z\d.-]+\.[a-z]+\/v\d\w*(?:\/[A-Z]\w*)?/

export const isTemplate = (path: string): boolean => /^(charts\/[^/]+\/)*templates\//.test(path)
export const isBundledCrd = (path: string): boolean => /^(charts\/[^/]+\/)*crds\//.test(path)

/** A template file or one `define` of it. */
interface TemplatePart {
  path: string
  name: string
  tokens: Set<string>
  literals: string[]
}

function partsOf(path: string, text: string): TemplatePart[] {
  const file: TemplatePart = { path, name: path, tokens: new Set(), literals: [] }
  const parts = [file]
  const open: TemplatePart[] = []
  for (const action of actionsIn(text)) {
    const tokens = tokensOf(action)
    const keyword = tokens.find((token) => /^\w/.test(token)) ?? ''
    const literals = tokens.flatMap((token) => literalOf(token) ?? [])
    if (keyword === 'define')
      parts.push({ path, name: literals[0] ?? '', tokens: new Set(), literals: [] })
    const part = (keyword === 'define' ? parts.at(-1) : open.at(-1)) ?? file
    for (const token of tokens) part.tokens.add(token)
    part.literals.push(...literals)
    if (['define', 'if', 'range', 'with', 'block'].includes(keyword)) open.push(part)
    if (keyword === 'end') open.pop()
  }
  return parts
}

function actionsOfDataFile(path: string, file: TreeFile): string[] {
  if (isBundledCrd(path) || /\.md(\.gotmpl)?$|values\.schema\.json$/.test(path)) return []
  const actions = actionsIn(textOf(file)).filter(needsPinning)
  return actions.length > 0 && /(^|\/)values\.yaml$/.test(path)
    ? actionsInValues(tryParseYaml(textOf(file)))
    : actions
}

const needsPinning = (action: string): boolean => rewriteAction(action, pinned) !== action

function actionsInValues(values: Json): string[] {
  return scalarsOf(values).flatMap((value) =>
    typeof value === 'string' ? actionsIn(value).filter(needsPinning) : [],
  )
}

/** What a chart's templates may call. */
export class ChartCalls {
  readonly isRandom: boolean
  readonly asksAboutApis: boolean
  readonly looksUp: boolean
  /**
   * A template of objects asks whether this is an install. Helpers ask only to choose a value or a
   * message.
   */
  readonly asksAboutInstall: boolean
  readonly #parts: TemplatePart[] = []
  readonly #actionsInData: string[] = []
  readonly #callsTpl: boolean
  readonly #readsCluster = new Map<string, boolean>()

  constructor(chart: FileTree) {
    for (const [path, file] of chart.files) {
      if (isTemplate(path)) this.#parts.push(...partsOf(path, textOf(file)))
      else this.#actionsInData.push(...actionsOfDataFile(path, file))
    }
    this.#actionsInData.push(...actionsInValues(this.#parts.flatMap(({ literals }) => literals)))
    const tokens = [...new Set(this.#parts.flatMap((part) => [...part.tokens]))]
    this.isRandom = tokens.some(isRandom)
    this.asksAboutApis = tokens.some(isApiQuestion)
    this.looksUp = tokens.includes('lookup')
    this.asksAboutInstall = this.#parts.some(
      ({ name, tokens }) =>
        /\.ya?ml$/.test(name) &&
        [...tokens].some((token) => /\.Release\.Is(Install|Upgrade)$/.test(token)),
    )
    this.#callsTpl = tokens.includes('tpl')
  }

  /**
   * The actions that vary in the text that the chart may hand to `tpl`, each with its pinned form.
   */
  actionsInData(values: Json): Map<string, string> {
    const actions = this.#callsTpl ? [...this.#actionsInData, ...actionsInValues(values)] : []
    return new Map(actions.map((action) => [action, rewriteAction(action, pinned)]))
  }

  /**
   * The APIs outside Kubernetes itself that are spelled out where the chart asks, or calls a helper
   * that does.
   */
  readonly askedApis = once((): string[] => {
    const asking = this.#parts.filter(({ tokens }) => [...tokens].some(isApiQuestion))
    const names = new Set(asking.map(({ name }) => name))
    const callers = this.#parts.filter(({ literals }) =>
      literals.some((literal) => names.has(literal)),
    )
    const literals = [...asking, ...callers].flatMap((part) => part.literals)
    return [...new Set(literals.flatMap((literal) => API.exec(literal)?.[0] ?? []))].sort()
  })

  callsLookup(path: string): boolean {
    return this.#parts.some((part) => part.path === path && part.tokens.has('lookup'))
  }

  /** Whether a template file, or anything that it includes, calls `lookup`. */
  readsCluster(path: string): boolean {
    return cached(this.#readsCluster, path, () => {
      const reached = new Set(this.#parts.filter(({ name }) => name === path))
      for (const { tokens, literals } of reached) {
        if (tokens.has('lookup')) return true
        const files = literals
          .filter((literal) => literal.includes('/'))
          .map((each) => each.replace(/^%s/, ''))
        const isIncluded = ({ name }: TemplatePart): boolean =>
          literals.includes(name) || files.some((file) => name.endsWith(file))
        for (const part of this.#parts.filter(isIncluded)) reached.add(part)
      }
      return false
    })
  }
}

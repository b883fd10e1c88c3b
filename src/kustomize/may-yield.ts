import { documentsOf, type TreeFile, textOf } from '../files/tree.ts'
import { cached, once } from '../lib/memo.ts'
import { KUSTOMIZE_GROUP } from '../manifest/flux.ts'
import { type Json, listAt, textAt, textsAt } from '../manifest/json.ts'
import { withoutHashSuffix } from '../manifest/object.ts'
import type { Inputs } from './inputs.ts'

const RENAMING_PATCH = /\/metadata\/name\b|path["']?:\s*["']?\/metadata["']?\s*(,|$)/m
const RETYPING_PATCH = /["'\s]\/(kind|apiVersion)\b/

/** What a build may yield, judged from its inputs alone. It may say yes wrongly, but never no. */
class Outline {
  readonly #inputs: Inputs
  readonly #names = new Map<string, string[]>()

  constructor(inputs: Inputs) {
    this.#inputs = inputs
  }

  readonly #texts = once(() =>
    [...this.#inputs.files.values()].flatMap(({ file, rewritten }) => {
      try {
        return rewritten ?? (file ? textOf(file) : [])
      } catch {
        // A file that is too large to read fails the build anyway.
        return []
      }
    }),
  )

  readonly #resources = once((): TreeFile[] =>
    this.#inputs.failure?.finding.code === 'limit-exceeded'
      ? []
      : [...this.#inputs.files.values()].flatMap(({ role, file }) => (role === 'resource' && file) || []),
  )

  readonly changesKinds = once(() => {
    const { generator, traits } = this.#inputs
    return (
      generator !== 'kustomize' ||
      traits.patches.some(({ text, hasOptions }) => hasOptions || RETYPING_PATCH.test(text))
    )
  })

  readonly #changesNames = once(() => {
    const { patches, replacements, usesPlugins } = this.#inputs.traits
    const targets = replacements
      .flatMap((replacement) => listAt(replacement, 'targets'))
      .map((target) => textsAt(target, 'fieldPaths'))
    return (
      usesPlugins ||
      patches.some(({ text }) => RENAMING_PATCH.test(text)) ||
      targets.some((paths) => paths.length === 0 || paths.some((path) => /^metadata(\.name)?$/.test(path)))
    )
  })

  mentions(text: string | RegExp): boolean {
    return this.#texts().some((content) => (typeof text === 'string' ? content.includes(text) : text.test(content)))
  }

  /** The documents of the resource files that mention a word. */
  documentsMentioning(word: string): Json[] {
    return this.#resources().flatMap((file) => (textOf(file).includes(word) ? documentsOf(file) : []))
  }

  #declaredNames(kind: string): string[] {
    return cached(this.#names, kind, () => {
      const documents = [...this.documentsMentioning(kind), ...this.documentsMentioning('kind: ${')]
      const declared = documents.filter(
        (document) => textAt(document, 'kind') === kind || textAt(document, 'kind')?.includes('${'),
      )
      const generated = this.#inputs.traits.generated.filter((generator) => generator.kind === kind)
      // A file that does not parse could declare any name.
      const isUnreadable = this.#resources().some(
        (file) => textOf(file).includes(kind) && documentsOf(file).length === 0 && /^kind:/m.test(textOf(file)),
      )
      return [
        ...(isUnreadable ? ['${}'] : []),
        ...declared.map((document) => textAt(document, 'metadata', 'name') ?? ''),
        ...generated.map((generator) => generator.name),
      ]
    })
  }

  mayDeclare(kind: string, name?: string): boolean {
    if (this.changesKinds()) return this.mentions(kind) || this.#inputs.generator !== 'kustomize'
    const declared = this.#declaredNames(kind)
    if (declared.length === 0 || name === undefined || this.#changesNames()) return declared.length > 0
    // The namespace transformer renames Namespaces.
    if (kind === 'Namespace' && (this.mentions(name) || this.mentions('${'))) return true
    const { addsAffixes } = this.#inputs.traits
    return declared.some(
      (own) =>
        own.includes('${') ||
        own === name ||
        own === withoutHashSuffix(name) ||
        (addsAffixes && name.includes(own)) ||
        (addsAffixes && this.mentions('${')),
    )
  }

  readonly mayDeclareKustomizations = once(
    () =>
      this.#inputs.generator === 'kustomize' &&
      this.mentions(`${KUSTOMIZE_GROUP}/v`) &&
      this.mayDeclare('Kustomization'),
  )
}

const outlines = new WeakMap<Inputs, Outline>()

export function outlineOf(inputs: Inputs): Outline {
  return cached(outlines, inputs, () => new Outline(inputs))
}

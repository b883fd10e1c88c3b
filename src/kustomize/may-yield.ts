import { readableText } from '../files/readable-text.ts'
import { documentsOf, isTooLarge, type TreeFile, textOf } from '../files/tree.ts'
import { cached, once } from '../lib/memo.ts'
import { KUSTOMIZE_GROUP } from '../manifest/flux.ts'
import {
  entriesOf,
  type Json,
  listAt,
  mapAt,
  scalarsOf,
  textAt,
  textsAt,
  toJsonText,
} from '../manifest/json.ts'
import { withoutHashSuffix } from '../manifest/object.ts'
import { tryParseYaml } from '../manifest/yaml.ts'
import type { Inputs } from './inputs.ts'

// With such an escape, a quoted string may spell any word without containing it.
export const ESCAPE = /\\[xuU\r\n]/
const VARIABLE = '${'

/** What a build may yield, judged from its inputs alone. Each test says yes when in doubt. */
export class BuildOutline {
  readonly inputs: Inputs
  /** What `remember` has found out. It is kept between runs, and spares them the walk. */
  readonly answers = new Map<string, boolean>()
  readonly #documents = new Map<string, Json[]>()

  constructor(inputs: Inputs) {
    this.inputs = inputs
  }

  /** For a test that depends on nothing but the inputs. `question` must hold no user's text. */
  remember(question: string, test: () => boolean): boolean {
    return cached(this.answers, question, test)
  }

  readonly #texts = once(() =>
    [...this.inputs.files.values()].map(({ file, rewritten }) => rewritten ?? readableText(file)),
  )

  readonly resources = once((): TreeFile[] =>
    this.inputs.failure?.finding.code === 'limit-exceeded'
      ? []
      : [...this.inputs.files.values()].flatMap(
          ({ role, file }) => (role === 'resource' && file) || [],
        ),
  )

  /** The documents of all patches. A JSON patch is one list of operations. */
  readonly patches = once((): Json[] =>
    this.inputs.traits.patches.flatMap(({ documents }) => documents()),
  )

  /** Whether a JSON patch writes to or moves one of these places. */
  #patchesAt(pointers: readonly string[]): boolean {
    return this.patches()
      .flatMap((patch) => listAt(patch))
      .some((operation) => {
        const places = [textAt(operation, 'path') ?? '', textAt(operation, 'from')]
        return places.some(
          (place) => place === '' || (place !== undefined && pointers.includes(place)),
        )
      })
  }

  /** Whether a patch sets an option. Go matches the key by Unicode case folding. */
  #allows(option: RegExp): boolean {
    return this.inputs.traits.patches.some(({ options }) =>
      entriesOf(mapAt(options)).some(([key, value]) => option.test(key) && value !== false),
    )
  }

  readonly changesKinds = once(
    () => this.#allows(/^allowKindChange$/iu) || this.#patchesAt(['/kind', '/apiVersion']),
  )

  readonly #changesNames = once(() => {
    const { replacements, usesPlugins } = this.inputs.traits
    const targets = replacements
      .flatMap((replacement) => listAt(replacement, 'targets'))
      .map((target) => textsAt(target, 'fieldPaths'))
    return (
      usesPlugins ||
      this.#allows(/^allowNameChange$/iu) ||
      this.#patchesAt(['/metadata', '/metadata/name']) ||
      targets.some(
        (paths) => paths.length === 0 || paths.some((path) => /^metadata(\.name)?$/.test(path)),
      )
    )
  })

  /** The text of each input, and for an input with escapes also its text with these resolved. */
  readonly #spellings = once(() =>
    this.#texts().flatMap((text) =>
      ESCAPE.test(text) ? [text, toJsonText(tryParseYaml(text))] : text,
    ),
  )

  /** Whether a key or a value of any input may hold this text. */
  mayHold(wanted: string | RegExp): boolean {
    return this.#spellings().some((text) =>
      typeof wanted === 'string' ? text.includes(wanted) : wanted.test(text),
    )
  }

  /** The resources whose kind is this or a variable. A file that does not parse gives null. */
  documentsOfKind(kind: string): Json[] {
    const isOfKind = (document: Json): boolean =>
      textAt(document, 'kind') === kind || Boolean(textAt(document, 'kind')?.includes(VARIABLE))
    return cached(this.#documents, kind, () =>
      this.resources()
        .filter((file) => isTooLarge(file) || textOf(file).includes(kind) || mayHideKind(file))
        .flatMap((file) => (isUnparsable(file) ? [null] : documentsOf(file).filter(isOfKind))),
    )
  }

  #mayBeNamed(kind: string, name: string, declared: readonly string[]): boolean {
    if (this.#changesNames()) return true
    // The namespace transformer renames Namespaces.
    if (kind === 'Namespace' && (this.mayHold(name) || this.mayHold(VARIABLE))) return true
    if (
      declared.some(
        (own) => own.includes(VARIABLE) || own === name || own === withoutHashSuffix(name),
      )
    )
      return true
    return (
      this.inputs.traits.addsAffixes &&
      (declared.some((own) => name.includes(own)) || this.mayHold(VARIABLE))
    )
  }

  mayYield({
    kind,
    name,
    mentions,
  }: {
    kind: string
    name?: string | undefined
    mentions?: string | undefined
  }): boolean {
    if (mentions !== undefined && !this.mayHold(mentions)) return false
    const declared = [
      ...this.documentsOfKind(kind).map(
        (document) => textAt(document, 'metadata', 'name') ?? VARIABLE,
      ),
      ...this.inputs.traits.generated.flatMap((generator) =>
        generator.kind === kind ? [generator.name] : [],
      ),
    ]
    if (this.changesKinds()) return declared.length > 0 || scalarsOf(this.patches()).includes(kind)
    return declared.length > 0 && (name === undefined || this.#mayBeNamed(kind, name, declared))
  }

  readonly mayDeclareKustomizations = once(() =>
    this.mayYield({ kind: 'Kustomization', mentions: KUSTOMIZE_GROUP }),
  )
}

const hidingKind = new WeakMap<TreeFile, boolean>()

function mayHideKind(file: TreeFile): boolean {
  return cached(
    hidingKind,
    file,
    () => ESCAPE.test(textOf(file)) || /kind\W+\$\{/.test(textOf(file)),
  )
}

/** Whether our parser refuses a file, which kustomize may still make something of. */
function isUnparsable(file: TreeFile): boolean {
  if (isTooLarge(file)) return true
  return documentsOf(file).length === 0 && tryParseYaml(`${textOf(file)}\n---\n`).length === 0
}

const outlines = new WeakMap<Inputs, BuildOutline>()

export function outlineOf(inputs: Inputs): BuildOutline {
  return cached(outlines, inputs, () => new BuildOutline(inputs))
}

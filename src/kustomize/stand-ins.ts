import { documentsOf, type TreeFile, textOf } from '../files/tree.ts'
import { at, listAt, mapScalars, scalarsOf, textAt } from '../manifest/json.ts'
import { toFlowYaml, tryParseYaml } from '../manifest/yaml.ts'
import { fieldOf, isDecryptedFile, secretFieldsOf } from '../secrets/decrypted-files.ts'
import { replaceEmbedded } from '../secrets/embedded.ts'
import { pairsIn, strayKeyOf } from '../secrets/env-files.ts'
import { type Certainty, targetsSecret } from '../secrets/places.ts'
import { isSopsFile, replaceCiphertexts, withoutSopsMetadata } from '../secrets/sops.ts'
import { replaceSpans, secretSpansIn } from '../secrets/spans.ts'
import { maskStandIns, StandIns } from '../secrets/stand-in.ts'
import type { InputFile, Inputs, Patch } from './inputs.ts'
import { outlineOf } from './may-yield.ts'

export interface StandInInputs {
  /**
   * The new text of each file that holds secrets, by its workspace path. Undefined if no safe text
   * could be made.
   */
  files: Map<string, string> | undefined
  secrets: string[]
}

/** A JSON patch can copy or move a field. */
function readsData({ text, documents }: Patch): boolean {
  const operations = text.includes('from') ? listAt(documents()[0]) : []
  return operations.some((operation) =>
    /^\/(data|stringData)\b/.test(textAt(operation, 'from') ?? ''),
  )
}

/**
 * Whether a replacement, a variable or a patch reads a field that may be secret, or a patch may
 * turn a Secret into another kind. Names, labels and annotations are not secret.
 */
export function mayCopySecrets(inputs: Inputs): boolean {
  const { traits } = inputs
  const isPublic = (path = 'metadata.name'): boolean => /^\.?metadata\b/.test(path)
  const readsContent = traits.replacements.some(
    (each) => !isPublic(textAt(each, 'source', 'fieldPath')),
  )
  // Go matches the keys of `vars` in any case, so they are not looked into.
  return (
    readsContent ||
    traits.vars.length > 0 ||
    traits.patches.some(readsData) ||
    outlineOf(inputs).changesKinds()
  )
}

function delimitersOf({ traits }: Inputs): string[] {
  const users = traits.replacements.flatMap((each) => [
    ...listAt(each, 'targets'),
    at(each, 'source'),
  ])
  return [...new Set(users.flatMap((user) => textAt(user, 'options', 'delimiter') ?? []))]
}

/** A patch file does not say what it is aimed at; the kustomizations that name it do. */
function patchesSecret(inputs: Inputs, file: TreeFile): Certainty | undefined {
  const uses = inputs.traits.patches.filter(({ text }) => text === textOf(file))
  const answers = uses.map(({ target }) => targetsSecret(target))
  return (['yes', 'maybe', undefined, 'no'] as const).find((answer) => answers.includes(answer))
}

/** A `KEY=value` keeps its key, so that an error about that key comes out the same. */
function pairWithStandIn(pair: string, standIns: StandIns): string {
  const valueStart = pair.indexOf('=') + 1
  if (strayKeyOf(pair) !== undefined) return `${standIns.for(pair)}=`
  return pair.slice(0, valueStart) + standIns.for(pair.slice(valueStart))
}

function decryptedWithStandIns(file: TreeFile, standIns: StandIns): string {
  const documents = documentsOf(file).map((document) => {
    const fields = secretFieldsOf(file, document)
    return mapScalars(document, (value, pointer) =>
      fields.has(fieldOf(pointer)) ? standIns.for(String(value)) : value,
    )
  })
  return documents.map(toFlowYaml).join('\n---\n')
}

function textWithStandIns(inputs: Inputs, path: string, text: string, standIns: StandIns): string {
  const { role, file } = inputs.files.get(path) as InputFile
  const isManifest = role === 'resource' || role === 'patch'
  const decrypted = file && role !== 'kustomization' && isDecryptedFile(file) ? file : undefined
  if (role === 'secret-data' || (decrypted && !isManifest)) {
    if (!inputs.traits.envFiles.includes(path)) return standIns.for(text)
    return pairsIn(text)
      .map((pair) => pairWithStandIn(pair, standIns))
      .join('\n')
  }
  const own = decrypted ? decryptedWithStandIns(decrypted, standIns) : text
  const bare = isSopsFile(own) && role !== 'kustomization' ? withoutSopsMetadata(own) : own
  const place =
    file && role === 'patch' ? { patchesSecret: patchesSecret(inputs, file), under: 'patch' } : {}
  const spans = secretSpansIn(bare, place)
  // A span is source text. A copy of it has neither its escapes nor the punctuation of a loosely
  // indented file.
  if (spans.length > 0) replaceEmbedded(tryParseYaml(bare), (value) => standIns.for(value), place)
  const replaced = replaceSpans(bare, spans, (source, { isPair }) =>
    isPair ? pairWithStandIn(source, standIns) : standIns.for(source),
  )
  return replaceCiphertexts(replaced, (ciphertext) => standIns.for(ciphertext))
}

/**
 * Kustomize tries inline text as a path too. It was fenced as one, but a stand-in may change where
 * it leads.
 */
function mayLeaveWorkspace(text: string, replaced: string): boolean {
  const checked = new Set(scalarsOf(tryParseYaml(text)))
  return scalarsOf(tryParseYaml(replaced)).some(
    (value) => !checked.has(value) && /^\/|\.\.\//.test(String(value)),
  )
}

/** A build's files with a stand-in for everything in them that is or may be secret. */
export function standInsFor(inputs: Inputs): StandInInputs {
  const standIns = new StandIns(delimitersOf(inputs))
  const files = new Map<string, string>()
  let isFenced = true
  for (const [path, { role, file, rewritten }] of inputs.files) {
    const text = rewritten ?? (file ? textOf(file) : '')
    const replaced = textWithStandIns(inputs, path, text, standIns)
    if (replaced === text) continue
    files.set(path, replaced)
    const namesPaths = rewritten !== undefined && (role === 'kustomization' || role === 'other')
    if (namesPaths && mayLeaveWorkspace(text, replaced)) isFenced = false
  }
  return { files: isFenced ? files : undefined, secrets: [...standIns.secrets] }
}

/**
 * Whether a run with stand-ins failed for the real run's reason, and not because of them: its prose
 * is the same.
 */
export function isSameError(real: string, withStandIns: string): boolean {
  const words = maskStandIns(withStandIns).match(/(?<=\s)[a-z]{3,}(?=[\s:,])/g) ?? []
  return words.every((word) => real.includes(word))
}

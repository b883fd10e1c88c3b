import { posix } from 'node:path'
import {
  documentsOf,
  FileTree,
  isTooLarge,
  isYamlPath,
  type TreeFile,
  textOf,
} from '../files/tree.ts'
import { cached, once } from '../lib/memo.ts'
import type { Sides } from '../lib/sides.ts'
import {
  at,
  isEqual,
  isMap,
  type Json,
  mapAt,
  mapScalars,
  type Pointer,
  textAt,
} from '../manifest/json.ts'
import { isCiphertext, isSopsFile, RULE_FIELDS, wouldEncrypt } from './sops.ts'

/** A file that differs between the revisions. */
interface EditedFile extends TreeFile {
  /**
   * The file's encrypted forms at the other revision. Found on first use, since most changed files
   * are never built.
   */
  encryptedAs(): TreeFile[]
}

const IDENTITY = new Set(['apiVersion', 'kind', 'metadata/name', 'metadata/namespace'])

/** A field without its list indexes, which a patch may shift. */
export const fieldOf = (pointer: Pointer): string =>
  pointer.filter((step) => typeof step === 'string').join('/')

function encryptedFormsOf(file: TreeFile | EditedFile): TreeFile[] {
  return 'encryptedAs' in file ? file.encryptedAs() : []
}

/**
 * Whether SOPS encrypts the file at the other revision: it was committed decrypted, or is about to
 * be encrypted.
 */
export function isDecryptedFile(file: TreeFile): boolean {
  return encryptedFormsOf(file).length > 0
}

function fieldNames(document: Json, test: (value: Json, pointer: Pointer) => boolean): string[] {
  const fields: string[] = []
  mapScalars(document, (value, pointer) => test(value, pointer) && fields.push(fieldOf(pointer)))
  return fields
}

function isSameKind(encrypted: Json, plain: Json): boolean {
  const kind = textAt(encrypted, 'kind') ?? ''
  if (!isCiphertext(kind)) return kind === textAt(plain, 'kind')
  return Object.keys(mapAt(encrypted)).every(
    (key) => key === 'sops' || at(plain, key) !== undefined,
  )
}

/**
 * The fields of one of the file's documents that were encrypted, or that the same settings would
 * encrypt.
 */
export function secretFieldsOf(file: TreeFile, document: Json): Set<string> {
  const counterparts = encryptedFormsOf(file)
    .flatMap(documentsOf)
    .filter((other) => isSameKind(other, document))
  const fields = counterparts.flatMap((other) => [
    ...fieldNames(other, (value) => isCiphertext(String(value))),
    ...fieldNames(document, (_, pointer) => wouldEncrypt(at(other, 'sops'), pointer)),
  ])
  return new Set(fields.filter((field) => !IDENTITY.has(field)))
}

type PathAndFile = [path: string, file: TreeFile]

const sopsFiles = new WeakMap<TreeFile, boolean>()

/** Flux decrypts no file that is too large to read here. */
const isSops = (file: TreeFile): boolean =>
  cached(sopsFiles, file, () => !isTooLarge(file) && isSopsFile(textOf(file)))

const nameOf = (path: string): string =>
  posix.basename(path).replace(/[._-](sops|enc|encrypted|dec|decrypted)(?=\.|$)/g, '')
const idsIn = (file: TreeFile): string[] =>
  documentsOf(file)
    .filter(isMap)
    .map((document) => `${textAt(document, 'kind')}/${textAt(document, 'metadata', 'name')}`)
const settingsOf = (file: TreeFile): Json =>
  RULE_FIELDS.map((field) => at(documentsOf(file)[0], 'sops', field) ?? null)

/**
 * A file is known again by its name, also without a `.sops` in it, or by an object that it
 * declares.
 */
function isEncryptedForm([path, file]: PathAndFile, [otherPath, other]: PathAndFile): boolean {
  if (isYamlPath(otherPath) && !isSops(other)) return false
  const isNamesake = nameOf(path) === nameOf(otherPath)
  const mayBeSame = isNamesake || (isYamlPath(path) && isYamlPath(otherPath))
  if (!mayBeSame || !isSops(other)) return false
  // Narrower settings leave some of a file decrypted.
  if (isSops(file)) return isNamesake && !isEqual(settingsOf(file), settingsOf(other))
  return isNamesake || idsIn(other).some((id) => idsIn(file).includes(id))
}

function marked(tree: FileTree, other: FileTree): FileTree {
  const removed = [...other.files].filter(([path]) => !tree.files.has(path))
  const changed = [...tree.files].filter(([path, file]) => other.files.get(path)?.id !== file.id)
  const files = changed.map(([path, file]): [string, EditedFile] => {
    const previous = other.files.get(path)
    const encryptedAs = once(() => {
      const candidates: PathAndFile[] = previous ? [[path, previous], ...removed] : removed
      return candidates
        .filter((entry) => isEncryptedForm([path, file], entry))
        .map(([, form]) => form)
    })
    return [path, { id: file.id, repoPath: file.repoPath, read: () => file.read(), encryptedAs }]
  })
  return files.length > 0 ? new FileTree([...tree.files, ...files], tree) : tree
}

/**
 * Lets every build tell the files that SOPS encrypts at the other revision, and so hide their
 * values by origin.
 */
export function withDecryptedFilesMarked({ base, head }: Sides<FileTree>): Sides<FileTree> {
  return { base: marked(base, head), head: marked(head, base) }
}

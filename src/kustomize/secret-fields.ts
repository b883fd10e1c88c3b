import { documentsOf, textOf } from '../files/tree.ts'
import { type Json, type Scalar, textAt } from '../manifest/json.ts'
import {
  copyFinder,
  fieldsWhere,
  type SecretFields,
  type StandInBuild,
  WHOLE,
} from '../secrets/copies.ts'
import { fieldOf, isDecryptedFile, secretFieldsOf } from '../secrets/decrypted-files.ts'
import { pairsIn } from '../secrets/env-files.ts'
import type { Inputs } from './inputs.ts'

/** `origin` is the workspace path of the file that declares or generates the document. */
export type FindSecretFields = (document: Json, origin: string | undefined) => SecretFields

/** What a file that SOPS encrypts at the other revision gives to the documents of a build. */
function decryptedFinder(inputs: Inputs, path: string): FindSecretFields | undefined {
  const { role, file } = inputs.files.get(path) ?? {}
  // A Secret's values are hidden anyway.
  if (!file || role === 'kustomization' || role === 'secret-data' || !isDecryptedFile(file))
    return undefined
  if (role === 'other') {
    const isEnvFile = inputs.traits.envFiles.includes(path)
    const pairs = new Set(isEnvFile ? pairsIn(textOf(file)) : [])
    const isContent = (value: Scalar, encoding: BufferEncoding): boolean =>
      Buffer.from(String(value), encoding).equals(file.read())
    return (document) =>
      fieldsWhere(document, (value, [top, key]) => {
        if (top === 'binaryData') return isContent(value, 'base64') ? WHOLE : undefined
        return top === 'data' && (isContent(value, 'utf8') || pairs.has(`${key}=${value}`))
          ? WHOLE
          : undefined
      })
  }
  const declared = documentsOf(file).map((own) => ({
    kind: textAt(own, 'kind'),
    fields: secretFieldsOf(file, own),
  }))
  return (document, origin) => {
    const isDeclared = origin === path || origin === undefined
    // A patch with a target need not name the kind that it reaches.
    const sources = declared.filter(
      ({ kind }) => role === 'patch' || (isDeclared && kind === textAt(document, 'kind')),
    )
    if (sources.length === 0) return new Map()
    return fieldsWhere(document, (_, pointer) =>
      sources.some(({ fields }) => fields.has(fieldOf(pointer))) ? WHOLE : undefined,
    )
  }
}

/**
 * Finds the fields of a build's output that are secret by where they come from, although they are
 * not in a Secret.
 */
export function secretFieldFinder(
  inputs: Inputs,
  withStandIns: StandInBuild | undefined,
): FindSecretFields {
  const finders = [
    ...(withStandIns ? [copyFinder(withStandIns)] : []),
    ...[...inputs.files.keys()].flatMap((path) => decryptedFinder(inputs, path) ?? []),
  ]
  return (document, origin) => new Map(finders.flatMap((find) => [...find(document, origin)]))
}

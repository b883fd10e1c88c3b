import { type Json, textAt } from '../manifest/json.ts'
import { isBuiltInGroup } from '../manifest/kinds.ts'
import { groupOf } from '../manifest/object.ts'
import type { Inputs } from './inputs.ts'
import { outlineOf } from './may-yield.ts'

const isLiteral = (pattern: string | undefined): pattern is string =>
  pattern !== undefined && /^[\w.-]+$/.test(pattern)
const isBuiltIn = (document: Json): boolean =>
  isBuiltInGroup(groupOf(textAt(document, 'apiVersion') ?? ''))

function mayReachBuiltIn(inputs: Inputs, documents: Json[], target: Json | undefined): boolean {
  if (documents.some(isBuiltIn)) return true
  if (target === undefined || target === null) return false
  const [group, kind] = [textAt(target, 'group'), textAt(target, 'kind')]
  if (isLiteral(group) && group.includes('.')) return isBuiltInGroup(group)
  if (!isLiteral(kind) || kind.includes('.') || kind === 'ConfigMap' || kind === 'Secret')
    return true
  return outlineOf(inputs).documentsOfKind(kind).some(isBuiltIn)
}

/**
 * One strategic-merge patch makes kustomize parse the whole Kubernetes schema, which takes five
 * times as long as the build. The schema only describes built-in kinds, so an empty schema gives
 * the same output if no such patch can reach a built-in kind.
 */
export function needsNoSchema(inputs: Inputs): boolean {
  const { patches, usesPlugins, setsOpenApi } = inputs.traits
  if (patches.length === 0 || usesPlugins || setsOpenApi || outlineOf(inputs).changesKinds())
    return false
  const mergePatches = patches
    .map(({ documents, target }) => ({
      target,
      documents: documents().filter((document) => document !== null),
    }))
    .filter(({ documents }) => !Array.isArray(documents[0]))
  return (
    mergePatches.length > 0 &&
    mergePatches.every(
      ({ documents, target }) =>
        documents.length > 0 && !mayReachBuiltIn(inputs, documents, target),
    )
  )
}

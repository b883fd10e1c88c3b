import { groupOf, isCrd, isNamespace, type KubeObject } from '../manifest/object.ts'

/**
 * The stages of ssa/manager_apply.go in fluxcd/pkg. Each is dry-run whole before any of it is
 * applied.
 */
export function stageOf(object: KubeObject, customKinds: readonly string[] = []): number {
  if (isNamespace(object) || isCrd(object) || object.kind === 'ClusterRole') return 1
  if (object.kind.endsWith('Class')) return 2
  const spellings = [`${groupOf(object.apiVersion)}/${object.kind}`]
  if (groupOf(object.apiVersion) === '') spellings.push(object.kind)
  return spellings.some((spelling) => customKinds.includes(spelling)) ? 3 : 4
}

import { isCrd, isNamespace, type KubeObject } from '../manifest/object.ts'

/**
 * The stages of ssa/manager_apply.go in fluxcd/pkg. Each is dry-run whole before any of it is
 * applied.
 */
export function stageOf(object: KubeObject): number {
  if (isNamespace(object) || isCrd(object) || object.kind === 'ClusterRole') return 1
  return object.kind.endsWith('Class') ? 2 : 4
}

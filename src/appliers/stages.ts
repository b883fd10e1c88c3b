import { isCrd, isNamespace, type KubeObject } from '../manifest/object.ts'
import type { ApplyPolicy } from './kind.ts'

/** The stages of ssa/manager_apply.go in fluxcd/pkg. Each is dry-run whole before any of it is applied. */
export function stageOf(object: KubeObject, { fieldManager }: ApplyPolicy): number {
  if (isNamespace(object) || isCrd(object) || object.kind === 'ClusterRole') return 1
  if (object.kind.endsWith('Class')) return 2
  // The Flux Operator gives Roles a stage of their own.
  return object.kind === 'Role' && fieldManager === 'flux-operator' ? 3 : 4
}

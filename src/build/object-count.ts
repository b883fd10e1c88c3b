import { failed } from '../plan/failure.ts'
import { LIMITS } from '../tools/limits.ts'

export function checkCount(count: number): void {
  if (count > LIMITS.objectsPerBuild)
    throw failed(
      'limit-exceeded',
      `The build yields more than ${LIMITS.objectsPerBuild} objects. Split the Kustomization.`,
    )
}

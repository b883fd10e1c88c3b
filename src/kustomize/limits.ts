import { failed } from '../plan/finding.ts'
import { LIMITS } from '../system/limits.ts'

export function checkCount(count: number): void {
  if (count > LIMITS.objectsPerBuild)
    throw failed(
      'limit-exceeded',
      `The build yields more than ${LIMITS.objectsPerBuild} objects.`,
      { remedy: 'Split the Kustomization.' },
    )
}

import { type Failure, unknowable } from '../../plan/finding.ts'
import { withoutCredentials } from '../location.ts'

export function leftOut(what: string): Failure {
  return unknowable('offline', `${withoutCredentials(what)} was left out because of --offline.`, {
    remedy: 'Run without it to plan this part.',
  })
}

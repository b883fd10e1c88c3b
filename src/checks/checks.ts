import type { Check } from './check.ts'
import { decryptedSecrets } from './decrypted-secrets.ts'
import { ownership } from './ownership.ts'

/** Those that need no comparison, in health.ts, also run for `flux-plan list`. */
export const CHECKS: readonly Check[] = [ownership, decryptedSecrets]

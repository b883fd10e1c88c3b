import { changedDefinitions } from './changed-definitions.ts'
import type { Check } from './check.ts'
import { deadlock } from './deadlock.ts'
import { decryptedSecrets } from './decrypted-secrets.ts'
import { dependents } from './depends-on.ts'
import { exportedObject } from './exported-object.ts'
import { imageNotFound } from './image-not-found.ts'
import { likelyImmutable } from './likely-immutable.ts'
import { missingReference } from './missing-reference.ts'
import { notWatched } from './not-watched.ts'
import { ownership } from './ownership.ts'
import { readinessDeadlock } from './readiness-deadlock.ts'
import { brokenReferences } from './references/check.ts'
import { sopsEditedByHand } from './sops-edited-by-hand.ts'
import { suspectVariable } from './suspect-variable.ts'
import { undeclaredNamespace } from './undeclared-namespace.ts'
import { uninstalledFlux } from './uninstalled-flux.ts'
import { unknownField } from './unknown-field.ts'
import { variableDeadlock } from './variable-deadlock.ts'
import { versionNotServed } from './version-not-served.ts'

/** Those that need no comparison, in health.ts, also run for `flux-plan list`. */
export const CHECKS: readonly Check[] = [
  ownership,
  decryptedSecrets,
  changedDefinitions,
  dependents,
  missingReference,
  versionNotServed,
  brokenReferences,
  likelyImmutable,
  unknownField,
  deadlock,
  variableDeadlock,
  readinessDeadlock,
  exportedObject,
  sopsEditedByHand,
  undeclaredNamespace,
  suspectVariable,
  notWatched,
  imageNotFound,
  uninstalledFlux,
]

import { brokenEmbeddedText } from './broken-embedded-text.ts'
import { changedDefinitions } from './changed-definitions.ts'
import type { Check } from './check.ts'
import { deadlock } from './deadlock.ts'
import { decryptedSecrets } from './decrypted-secrets.ts'
import { dependents } from './depends-on.ts'
import { exportedObject } from './exported-object.ts'
import { imageMarkers } from './image-markers.ts'
import { imageNotFound } from './image-not-found.ts'
import { invalidLabel } from './invalid-label.ts'
import { likelyImmutable } from './likely-immutable.ts'
import { missingReference } from './missing-reference.ts'
import { notWatched } from './not-watched.ts'
import { ownership } from './ownership.ts'
import { patchMatchesNothing } from './patch-matches-nothing.ts'
import { probePort } from './probe-port.ts'
import { readinessDeadlock } from './readiness-deadlock.ts'
import { brokenReferences } from './references/check.ts'
import { refusedAddress } from './refused-address.ts'
import { selectsNothing } from './selects-nothing.ts'
import { sopsEditedByHand } from './sops-edited-by-hand.ts'
import { suspectVariable } from './suspect-variable.ts'
import { suspendedSource } from './suspended-source.ts'
import { undeclaredNamespace } from './undeclared-namespace.ts'
import { uninstalledFlux } from './uninstalled-flux.ts'
import { unknownField } from './unknown-field.ts'
import { unusedVariable } from './unused-variable.ts'
import { variableDeadlock } from './variable-deadlock.ts'
import { versionNotServed } from './version-not-served.ts'

/** The checks of a plan. health.ts has the others, which also run for `flux-plan list`. */
export const CHECKS: readonly Check[] = [
  ownership,
  decryptedSecrets,
  changedDefinitions,
  dependents,
  missingReference,
  versionNotServed,
  brokenReferences,
  suspendedSource,
  refusedAddress,
  probePort,
  invalidLabel,
  selectsNothing,
  patchMatchesNothing,
  unusedVariable,
  brokenEmbeddedText,
  imageMarkers,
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

import { findRenames } from '../compare/renames.ts'
import { at, entriesOf, type Json, mapAt } from '../manifest/json.ts'
import { isSecret, type KubeObject } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import { hasCiphertext } from '../secrets/sops.ts'
import type { Hidden, Vault } from '../secrets/vault.ts'
import type { Check } from './check.ts'

const isEncrypted = ({ encrypted, value = '' }: Hidden): boolean =>
  encrypted === true || hasCiphertext(value)

function decryptedKeys(before: KubeObject, after: KubeObject, vault: Vault): string[] {
  const isPlain = (value: Json | undefined): boolean =>
    vault.entriesIn(value).length === 1 && Boolean(vault.entry(value)?.value)
  return entriesOf(mapAt(before, 'data'))
    .filter(
      ([key, value]) => vault.entriesIn(value).some(isEncrypted) && isPlain(at(after, 'data', key)),
    )
    .map(([key]) => key)
}

/**
 * The build hides the plain values of a file that was encrypted, so they are secrets that the base
 * did not have.
 */
function isDecrypted(before: KubeObject, after: KubeObject, vault: Vault): boolean {
  const isPlain = (hidden: Hidden): boolean =>
    hidden.secret && !hidden.template && !!hidden.value && !isEncrypted(hidden)
  const [old, current] = [vault.entriesIn(before), vault.entriesIn(after)]
  const hasLessCiphertext = current.filter(isEncrypted).length < old.filter(isEncrypted).length
  return hasLessCiphertext && current.filter(isPlain).length > old.filter(isPlain).length
}

function whatIsPlain(before: KubeObject, after: KubeObject, vault: Vault): string | undefined {
  if (isSecret(after)) return decryptedKeys(before, after, vault).join(', ') || undefined
  return isDecrypted(before, after, vault) ? 'its content' : undefined
}

/** A value that SOPS encrypted at the base is committed in plain text. */
export const decryptedSecrets: Check = {
  run({ workspace: { vault } }, { entries }) {
    const predecessors = new Map(
      findRenames(entries).map(({ deleted, created }) => [created, deleted]),
    )
    return entries.flatMap((entry) => {
      const [before, after] = [(predecessors.get(entry) ?? entry).base?.object, entry.head?.object]
      const plain =
        before && after && !entry.release ? whatIsPlain(before, after, vault) : undefined
      if (!after || !plain) return []
      const message = `This ${after.kind} was encrypted, and now ${plain} is committed in plain text.`
      const remedy = 'Encrypt it again, and rotate the value.'
      return [{ ...warning('secret-unencrypted', message, { remedy }), subject: entry }]
    })
  },
}

import { findRenames } from '../compare/renames.ts'
import { at, entriesOf, type Json, mapAt } from '../manifest/json.ts'
import { isSecret } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'

/** A value that SOPS encrypted at the base is committed in plain text. */
export const decryptedSecrets: Check = {
  run({ workspace: { vault } }, { entries }) {
    const predecessors = new Map(findRenames(entries).map(({ deleted, created }) => [created, deleted]))
    const isPlain = (value: Json | undefined): boolean =>
      vault.entriesIn(value).length === 1 && Boolean(vault.entry(value)?.value)
    return entries.flatMap((entry) => {
      const [before, after] = [(predecessors.get(entry) ?? entry).base?.object, entry.head?.object]
      if (!before || !after || !isSecret(after) || entry.release) return []
      const keys = entriesOf(mapAt(before, 'data'))
        .filter(
          ([key, value]) =>
            vault.entriesIn(value).some(({ encrypted }) => encrypted) && isPlain(at(after, 'data', key)),
        )
        .map(([key]) => key)
      if (keys.length === 0) return []
      const message = `It was encrypted, and now ${keys.join(', ')} is committed in plain text.`
      return [
        {
          ...warning('secret-unencrypted', message, { remedy: 'Encrypt it again, and rotate the value.' }),
          subject: entry,
        },
      ]
    })
  },
}

import { posix } from 'node:path'
import { type TreeFile, textOf } from '../files/tree.ts'
import { type Applier, placeOf } from '../fleet/applier.ts'
import { fileMentions } from '../fleet/mentions.ts'
import type { Revisions } from '../git/revisions.ts'
import { groupBy, uniqueBy } from '../lib/collections.ts'
import { decrypts } from '../manifest/flux.ts'
import { isEqual } from '../manifest/json.ts'
import { errorFinding, type Finding } from '../plan/finding.ts'
import { isSopsFile } from '../secrets/sops.ts'
import type { Check } from './check.ts'
import { type Ciphertext, ciphertextsIn } from './ciphertexts.ts'

const isEncrypted = (file: TreeFile): boolean =>
  fileMentions({ file }, 'ENC[') && isSopsFile(textOf(file))

/**
 * A ciphertext can come from the file itself, from one that the change moves, or from a namesake
 * that was copied.
 */
function formerCiphertexts({ trees, changedPaths }: Revisions, path: string): Ciphertext[] {
  const changed = new Set(changedPaths)
  const isNew = !trees.base.files.has(path)
  return [...trees.base.files]
    .filter(
      ([other]) => changed.has(other) || (isNew && posix.basename(other) === posix.basename(path)),
    )
    .flatMap(([, file]) => (isEncrypted(file) ? ciphertextsIn(file) : []))
}

function findingsIn(
  revisions: Revisions,
  applier: Applier,
  file: TreeFile,
  path: string,
): Finding[] {
  const former = groupBy(formerCiphertexts(revisions, path), ({ text }) => text)
  const lines = textOf(file).split('\n')
  return ciphertextsIn(file).flatMap(({ text, keys }) => {
    const places = former.get(text) ?? []
    const [first] = places
    if (!first || places.some((place) => isEqual(place.keys, keys))) return []
    const holding = lines.flatMap((line, index) =>
      line.includes(text) ? [{ line, number: index + 1 }] : [],
    )
    const { number } =
      holding.find(({ line }) => line.includes(keys.at(-1) ?? '')) ?? holding[0] ?? {}
    const message =
      `The value of ${keys.join('.')} was encrypted for the key ${first.keys.join('.')}. sops ` +
      'ties each value to its key, so Flux cannot decrypt the file.'
    const remedy = 'Restore the file, and make the change with "sops edit".'
    return [
      errorFinding('sops-edited-by-hand', message, {
        ...placeOf(applier),
        source: { file: path, line: number },
        remedy,
      }),
    ]
  })
}

export const sopsEditedByHand: Check = {
  run({ affected, workspace: { revisions } }) {
    const changed = new Set(revisions.changedPaths)
    const read = affected.flatMap(({ head }) =>
      head && decrypts(head.object) && !head.policy.suspended
        ? head.inputs.files.map(({ file }) => ({ applier: head, file, path: file.repoPath ?? '' }))
        : [],
    )
    return uniqueBy(read, ({ path }) => path)
      .filter(({ file, path }) => changed.has(path) && isEncrypted(file))
      .flatMap(({ applier, file, path }) => findingsIn(revisions, applier, file, path))
  },
}

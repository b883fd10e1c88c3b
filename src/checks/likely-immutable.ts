import { type FieldPath, formatPath, valueAtPath } from '../manifest/field-path.ts'
import { immutableChanges } from '../manifest/immutable-fields.ts'
import { isEqual } from '../manifest/json.ts'
import { warning } from '../plan/finding.ts'
import type { Vault } from '../secrets/vault.ts'
import { immutableRemedy } from '../targets/immutable-remedy.ts'
import {
  isForced,
  isMadeAnew,
  isValidated,
  mayHaveExpired,
  type ObjectPair,
} from '../targets/target.ts'
import type { Check } from './check.ts'
import { editsIn, entryOf, hasError } from './edits.ts'
import { placedAt } from './place.ts'

const NAMED_FIELDS = 3
const NOT_SIMPLY_FIXED = new Map([
  ['PersistentVolumeClaim storage', 'A claim cannot shrink'],
  [
    'CustomResourceDefinition versions',
    'A definition cannot drop the version that its objects are stored in',
  ],
])

const isMadeAfresh = (edit: ObjectPair): boolean =>
  isMadeAnew(edit) || isForced(edit, edit.base?.object) || mayHaveExpired(edit)

/** An unknown value may equal the one that it replaces. */
function surelyDiffers({ base, head }: ObjectPair, path: FieldPath, vault: Vault): boolean {
  const [before, after] = [base, head].map((side) =>
    vault
      .entriesIn(valueAtPath(side?.object, path))
      .flatMap(({ value, template }) => (value === undefined && template) || []),
  )
  return isEqual(before, after)
}

export const likelyImmutable: Check = {
  run: (state, outcome, target) =>
    editsIn(state).flatMap((edit) => {
      const { base, head } = edit
      if (!base || isValidated(head, target)) return []
      const paths = immutableChanges(base.object, head.object).filter((path) =>
        surelyDiffers(edit, path, state.workspace.vault),
      )
      const [first] = paths
      if (
        !first ||
        isMadeAfresh(edit) ||
        hasError(outcome, head) ||
        entryOf(outcome, head)?.recreates
      )
        return []
      const isShrunk = head.object.kind === 'PersistentVolumeClaim' && first.at(-1) === 'storage'
      const fields =
        paths.slice(0, NAMED_FIELDS).map(formatPath).join(', ') +
        (paths.length > NAMED_FIELDS ? ' and more' : '')
      const rule =
        NOT_SIMPLY_FIXED.get(`${head.object.kind} ${first.at(-1)}`) ??
        `${fields} cannot change in an existing ${head.object.kind}`
      const message = `${rule}, so the API server will refuse this and ${head.applier.id} will fail.`
      return [
        placedAt(
          state,
          head,
          warning('likely-immutable', message, { remedy: immutableRemedy(head, isShrunk) }),
          first,
        ),
      ]
    }),
}

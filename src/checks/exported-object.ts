import { at } from '../manifest/json.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { editsIn, hasError } from './edits.ts'
import { placedAt } from './place.ts'

const SERVER_FIELDS = ['resourceVersion', 'uid']

export const exportedObject: Check = {
  run: (state, outcome) =>
    editsIn(state).flatMap(({ base, head }) => {
      const fields = SERVER_FIELDS.filter(
        (field) => at(head.object, 'metadata', field) && !at(base?.object, 'metadata', field),
      )
      const [first] = fields
      if (!first || hasError(outcome, head)) return []
      const message =
        `This manifest holds the ${fields.join(' and ')} of an object exported from a cluster. ` +
        'The API server refuses it wherever the live object has another.'
      const remedy = `Remove ${fields.map((field) => `metadata.${field}`).join(' and ')}.`
      return [
        placedAt(state, head, warning('exported-object', message, { remedy }), ['metadata', first]),
      ]
    }),
}

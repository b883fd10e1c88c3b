import { kindOf } from '../plan/ids.ts'
import type { Change, FieldChange } from '../plan/plan.ts'
import { type CrdSummary, summariseCrdChange, withoutSchemas } from './crd-summary.ts'
import { type DiffLine, fieldNote, marked, valueLines } from './diff-lines.ts'

/** The smallest part of a diff that objects can share: a field, a new object or a CRD's summary. */
export interface Block {
  field?: FieldChange
  crd?: CrdSummary
  /** The field's path, and a note on it. */
  heading?: string
  lines: DiffLine[]
}

export const isCrd = (change: Change): boolean => kindOf(change.id) === 'CustomResourceDefinition'

export function blocksOf(change: Change): Block[] {
  const { action, replaces, manifest, fields, cause } = change
  if (action === 'created' && !replaces)
    return [{ lines: marked('+', manifest && isCrd(change) ? withoutSchemas(manifest) : manifest) }]
  const toBlock = (field: FieldChange): Block => ({
    field,
    heading: field.path + fieldNote(field, cause),
    lines: valueLines(field),
  })
  if (!isCrd(change)) return fields.map(toBlock)
  return (['change', 'existing-drift'] as const).flatMap((wanted): Block[] => {
    const crd = summariseCrdChange(fields.filter((field) => field.cause === wanted))
    const summary =
      wanted === cause ? { crd, lines: crd.lines } : { heading: 'existing drift', lines: crd.lines }
    return [...(crd.lines.length > 0 ? [summary] : []), ...crd.others.map(toBlock)]
  })
}

export function linesOf(blocks: readonly Block[]): DiffLine[] {
  return blocks.flatMap(({ heading, lines }): DiffLine[] =>
    heading === undefined ? lines : [{ mark: '@', text: heading }, ...lines],
  )
}

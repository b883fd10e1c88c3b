import { groupBy, uniqueBy } from '../lib/collections.ts'
import type { Change, FieldChange, SourceLocation } from '../plan/plan.ts'
import { listOf, locationText, type Phrase } from './phrase.ts'

const fileKey = ({ file, inFleet }: SourceLocation): string => locationText({ file, inFleet })

export const distinctLines = (sources: readonly SourceLocation[]): SourceLocation[] =>
  uniqueBy(sources, locationText)

/** The lines that bring about a change, or some of its fields. */
export function responsibleLines(
  { fields: allFields, removedAt, source, template }: Change,
  fields: readonly FieldChange[] = allFields,
): SourceLocation[] {
  const ofObject = removedAt ?? source
  const ofFields = fields.flatMap((field) => field.source ?? [])
  return distinctLines([
    ...(ofFields.length === 0 && ofObject ? [ofObject] : ofFields),
    ...(template ? [{ file: template }] : []),
  ])
}

/** Such as `apps/web.yaml:3, :17, apps/db.yaml:5`, which names each file once. */
export function linesPhrase(sources: readonly SourceLocation[], most?: number): Phrase {
  const phrases = [...groupBy(distinctLines(sources), fileKey).values()].flatMap((inFile) =>
    inFile
      .sort((a, b) => (a.line ?? 0) - (b.line ?? 0))
      .map(
        (source, index): Phrase => [
          index === 0 ? { source } : { source, label: `:${source.line}` },
        ],
      ),
  )
  return listOf(phrases, most)
}

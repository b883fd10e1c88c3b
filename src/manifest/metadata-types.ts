import { entriesOf, type Json, mapAt, type Pointer } from './json.ts'

/** The labels and annotations whose values are no strings, such as a bare `true` or `8080`. */
export function nonTextMetadata(object: Json): Pointer[] {
  return ['labels', 'annotations'].flatMap((section) =>
    entriesOf(mapAt(object, 'metadata', section))
      .filter(([, value]) => typeof value !== 'string' && value !== null)
      .map(([key]) => ['metadata', section, key]),
  )
}

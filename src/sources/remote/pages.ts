import { LimitError } from '../../system/errors.ts'
import { unreachable } from './failures.ts'

const PAGES = 1000
const ENTRIES = 100_000

export interface ListingPage<T> {
  entries: T[]
  /** What asks for the next page. Undefined on the last page. */
  next: string | undefined
}

/** Every entry of a paged listing. A listing that does not end throws, and is never cut short. */
export async function readAllPages<T>(
  what: string,
  remedy: string,
  readPage: (cursor: string | undefined) => Promise<ListingPage<T>>,
): Promise<T[]> {
  const pages: T[][] = []
  const cursors = new Set<string>()
  let count = 0
  let cursor: string | undefined
  while (pages.length < PAGES) {
    const { entries, next } = await readPage(cursor)
    pages.push(entries)
    count += entries.length
    if (count > ENTRIES) break
    if (next === undefined) return pages.flat()
    if (cursors.has(next)) throw unreachable(what, 'its listing repeats a page')
    cursors.add(next)
    cursor = next
  }
  throw new LimitError(`The listing has more than ${PAGES} pages or ${ENTRIES} entries. ${remedy}`)
}

import type { LinkOptions } from '../links.ts'

export interface MarkdownOptions extends LinkOptions {
  /** The report never takes more bytes than this. */
  bytes?: number
  /** Where the full report is. */
  runUrl?: string
  /** Markdown that stands right under the verdict, and is never cut. */
  notice?: string | undefined
}

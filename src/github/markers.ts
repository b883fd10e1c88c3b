import { FINGERPRINT_LENGTH } from './fingerprints.ts'

// Existing comments are found by these markers, so their form must never change.

const encoded = (key: string): string =>
  encodeURIComponent(key.slice(0, 200)).replaceAll('-', '%2D')

export const SUMMARY_PREFIX = '<!-- flux-plan:v1 key='

/** The first line of the summary comment. */
export const summaryMarker = (key: string): string => `${SUMMARY_PREFIX}${encoded(key)} -->`

/** The second line: which run wrote the comment. */
export const runMarker = ([id, attempt]: [number, number]): string =>
  `<!-- flux-plan:run ${id}.${attempt} -->`

export function runOf(body: string): [number, number] {
  const [, id = 0, attempt = 0] = /^.*\r?\n<!-- flux-plan:run (\d+)\.(\d+) -->/.exec(body) ?? []
  return [Number(id), Number(attempt)]
}

export const findingPrefix = (key: string): string =>
  `<!-- flux-plan:v1 key=${encoded(key)} finding=`

/** The first line of a review comment. */
export const findingMarker = (key: string, fingerprint: string): string =>
  `${findingPrefix(key)}${fingerprint} -->`

/** What the summary comment remembers for `acknowledge-label`. The lists hold fingerprints. */
export interface Memory {
  /** The blockers that the comment shows and that a label can let through. */
  shown: string[]
  /** Since when the comment has shown all of `shown`, if that is before its last edit. */
  since?: string | undefined
  /** The id of the event that put the label on, and what the comment showed then. */
  labelEvent?: number | undefined
  covered: string[]
}

/** The third line, if there is anything to remember. */
export function memoryMarker({ shown, since, labelEvent, covered }: Memory): string {
  if (shown.length + covered.length === 0) return ''
  const fields = `shown=${shown.join('')} since=${since ?? ''} label=${labelEvent ?? ''} covered=${covered.join('')}`
  return `<!-- flux-plan:items ${fields} -->\n`
}

/** Only the third line counts, since the repository's text further down could spell a marker. */
export function memoryOf(body: string): Memory {
  const line = body.split(/\r?\n/, 3)[2] ?? ''
  const [, shown = '', since, labelEvent, covered = ''] =
    /^<!-- flux-plan:items shown=(\S*) since=(\S*) label=(\d*) covered=(\S*) -->$/.exec(line) ?? []
  const split = (list: string): string[] =>
    list.match(new RegExp(`.{${FINGERPRINT_LENGTH}}`, 'g')) ?? []
  return {
    shown: split(shown),
    since: since || undefined,
    labelEvent: labelEvent ? Number(labelEvent) : undefined,
    covered: split(covered),
  }
}

/** The lines around the section that a verifying job adds to a merged pull request's comment. */
export const verifySectionOf = (key: string): { start: string; end: string } => ({
  start: `<!-- flux-plan:verify key=${encoded(key)} -->`,
  end: '<!-- flux-plan:verify-end -->',
})

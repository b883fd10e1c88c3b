import type { SourceLocation } from '../plan/plan.ts'

/**
 * A plain string or `strong` is our own wording. The other parts hold a repository's text, which
 * each format escapes.
 */
export type Part =
  | string
  | { strong: string }
  | { name: string }
  | { message: string }
  | { source: SourceLocation; label?: string }
  | { code: string }

/** Words that every format prints in its own way. */
export type Phrase = Part[]

/** The first line of a report. */
export interface Heading {
  icon: string
  phrase: Phrase
}

export interface Printer {
  words(text: string): string
  strong(text: string): string
  name(text: string): string
  message(text: string): string
  source(location: SourceLocation, label: string): string
  /** The code of a finding, which links to its entry in the docs. */
  code(code: string): string
}

export function printPhrase(phrase: Phrase, printer: Printer): string {
  const print = (part: Part): string => {
    if (typeof part === 'string') return printer.words(part)
    if ('strong' in part) return printer.strong(part.strong)
    if ('name' in part) return printer.name(part.name)
    if ('message' in part) return printer.message(part.message)
    if ('code' in part) return printer.code(part.code)
    return printer.source(part.source, part.label ?? locationText(part.source))
  }
  return phrase.map(print).join('')
}

export function locationText({ file, line, inFleet }: SourceLocation): string {
  return `${file}${line ? `:${line}` : ''}${inFleet ? ' (in the fleet)' : ''}`
}

const PLAIN: Printer = {
  words: String,
  strong: String,
  name: String,
  message: String,
  source: (_, label) => label,
  code: String,
}

export const plainText = (phrase: Phrase): string => printPhrase(phrase, PLAIN)

/** Leaves out the empty ones. */
export function joined(phrases: readonly Phrase[], separator = ' · '): Phrase {
  return phrases
    .filter((phrase) => phrase.length > 0)
    .flatMap((phrase, index) => (index === 0 ? phrase : [separator, ...phrase]))
}

/** Lists up to `most`, and counts the rest. */
export function listOf(phrases: readonly Phrase[], most = Infinity): Phrase {
  if (phrases.length <= most) return joined(phrases, ', ')
  const shown = phrases.slice(0, Math.max(1, most - 1))
  return [...joined(shown, ', '), ` and ${phrases.length - shown.length} more`]
}

export function namesOf(names: Iterable<string>, most = Infinity): Phrase {
  return listOf(
    [...new Set(names)].map((name) => [{ name }]),
    most,
  )
}

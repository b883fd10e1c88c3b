import { replaceSpans, secretSpansIn } from './spans.ts'
import type { StandIns } from './stand-in.ts'
import { withoutCode } from './templates.ts'

/** A template with a stand-in for each value of a Secret that is written in it. Its code stays. */
export function withStandInsForSecrets(template: string, standIns: StandIns): string {
  const spans = withoutCode(secretSpansIn(template), template)
  return replaceSpans(template, spans, (secret) => standIns.for(secret))
}

/** Whether a line of a template holds a value of a Secret. Without a line, whether any does. */
export function holdsSecretAt(template: string, line: number | undefined): boolean {
  const spans = secretSpansIn(template)
  if (line === undefined) return spans.length > 0
  const lines = template.split('\n', line)
  const end = lines.join('\n').length
  const start = end - (lines.at(-1)?.length ?? 0)
  return spans.some((span) => span.start <= end && span.end >= start)
}

import type { FieldPath } from '../manifest/field-path.ts'
import type { Json } from '../manifest/json.ts'
import type { Risk } from './codes.ts'
import type { Finding } from './finding.ts'
import type { Cause, ChangeData, SourceLocation, UntouchedData } from './plan.ts'

export interface DraftField {
  path: FieldPath
  before: Json | undefined
  after: Json | undefined
  cause: Cause
  source?: SourceLocation | undefined
}

export interface DraftChange extends Omit<ChangeData, 'fields' | 'manifest' | 'risks'> {
  fields: DraftField[]
  manifest?: Json
  risks: Risk[]
  /** Plain-text secrets of the same build, for the masker's second line of defence. */
  nearbySecrets: () => readonly string[]
}

/** What comparing found, before masking. Its values still hold the vault's tokens. */
export interface Draft {
  changes: DraftChange[]
  untouched: UntouchedData[]
  findings: Finding[]
  ignoredFields: number
  noiseFields: number
}

export function emptyDraft(): Draft {
  return { changes: [], untouched: [], findings: [], ignoredFields: 0, noiseFields: 0 }
}

export function joinDrafts(drafts: readonly Draft[]): Draft {
  return {
    changes: drafts.flatMap(({ changes }) => changes),
    untouched: drafts.flatMap(({ untouched }) => untouched),
    findings: drafts.flatMap(({ findings }) => findings),
    ignoredFields: drafts.reduce((sum, { ignoredFields }) => sum + ignoredFields, 0),
    noiseFields: drafts.reduce((sum, { noiseFields }) => sum + noiseFields, 0),
  }
}

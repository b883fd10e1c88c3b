import type { Level } from '../plan/finding.ts'
import type { Plan, SourceLocation } from '../plan/plan.ts'
import { isDestructive, isOwn } from '../plan/verdict.ts'
import { groupChanges, groupProblems } from '../report/groups.ts'

/** Something to say at a line, as an annotation or a review comment. */
export interface Note {
  level: Level | 'destructive'
  /** That of the finding. */
  code?: string
  subject: string | undefined
  message: string
  clusters: string[]
  /** Best first. */
  sources: SourceLocation[]
}

export function notesOf(plan: Plan): Note[] {
  const present = (sources: (SourceLocation | undefined)[]): SourceLocation[] =>
    sources.flatMap((source) => source ?? [])
  const problems = (level: Level): Note[] =>
    groupProblems(plan[level]).map(({ problem, clusters }) => ({
      level,
      code: problem.code,
      subject: problem.id ?? problem.kustomization,
      message: problem.message,
      clusters,
      sources: present([problem.source]),
    }))
  const destructive = groupChanges(plan.changes.filter(isOwn).filter(isDestructive)).map(
    ({ change, clusters }): Note => {
      const what =
        change.action === 'deleted'
          ? 'Flux will delete this object.'
          : 'Flux will delete this object and create it anew.'
      const sources = present([...change.fields.map((field) => field.source), change.removedAt, change.source])
      return {
        level: 'destructive',
        subject: change.id,
        message: change.risks.includes('data-loss') ? `${what} Its data may be lost.` : what,
        clusters,
        sources,
      }
    },
  )
  return [...problems('errors'), ...destructive, ...problems('warnings'), ...problems('unchecked')]
}

import { groupBy } from '../lib/collections.ts'
import type { Plan } from '../plan/plan.ts'
import { namesOf, type Phrase } from './phrase.ts'

const NAMED_KEYS = 6

function limitedTo({ only }: Plan): Phrase {
  return only?.length
    ? ['This plan covers only ', ...namesOf(only), '. The change may do more elsewhere.']
    : []
}

function notReached({ clusters }: Plan): Phrase[] {
  const unreached = clusters.filter(({ reached }) => reached === false)
  return [...groupBy(unreached, ({ follows }) => follows)].map(([follows, alike]) => [
    'This merge does not reach ',
    ...namesOf(alike.map(({ path }) => path)),
    `, which ${alike.length === 1 ? 'follows' : 'follow'} `,
    follows ? { name: follows } : 'another ref',
    '.',
  ])
}

function pendingConfig({ config }: Plan): Phrase {
  if (!config?.pending?.length) return []
  return [
    'The edits to ',
    ...namesOf(config.pending, NAMED_KEYS),
    ' in ',
    { name: config.file },
    ' take effect after the merge.',
  ]
}

/** Sentences on what the plan does not cover, which stand next to the verdict. */
export function scopeNotes(plan: Plan): Phrase[] {
  const notes = [limitedTo(plan), ...notReached(plan), pendingConfig(plan)]
  return notes.filter((note) => note.length > 0)
}

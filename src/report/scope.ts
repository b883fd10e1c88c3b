import { groupBy } from '../lib/collections.ts'
import type { Plan } from '../plan/plan.ts'
import { namesOf, type Phrase } from './phrase.ts'

const NAMED_KEYS = 6
const NAMED_DIRECTORIES = 3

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
    '. The pull request that moves that ref plans it.',
  ])
}

function plainDirectories({ clusters }: Plan): Phrase {
  const paths = clusters.filter((it) => it.plain && it.affected).map(({ path }) => path)
  if (paths.length === 0) return []
  return [
    'Nothing in this repository shows what applies ',
    ...namesOf(paths, NAMED_DIRECTORIES),
    ', so this is a plan of plain kustomize. If Flux runs from another repository, name that with ',
    { name: '--fleet' },
    '.',
  ]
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
  const notes = [limitedTo(plan), ...notReached(plan), plainDirectories(plan), pendingConfig(plan)]
  return notes.filter((note) => note.length > 0)
}

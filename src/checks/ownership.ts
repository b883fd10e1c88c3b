import { asExistingFault, warning } from '../plan/finding.ts'
import type { Check } from './check.ts'

/** Two appliers that declare one object overwrite each other, and either may delete it. */
export const ownership: Check = {
  run: (state, { entries }) =>
    entries.flatMap((entry) => {
      const owners =
        entry.head && !entry.head.applied.hook
          ? state.owners('head', entry.destination, entry.ref)
          : []
      if (owners.length < 2) return []
      const names = owners.map(({ applier }) => applier.name).sort()
      const message = `${names.join(' and ')} each declare it, and will overwrite each other.`
      const finding = warning('double-owner', message, { remedy: 'Declare it in one place.' })
      const former = state
        .owners('base', entry.destination, entry.ref)
        .map(({ applier }) => applier.key)
      const isOld = owners.every(({ applier }) => former.includes(applier.key))
      return [{ ...(isOld ? asExistingFault(finding) : finding), subject: entry }]
    }),
}

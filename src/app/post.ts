import { removeLeftovers } from '../cluster/leftovers.ts'
import { saveChangedCache } from '../github/saved-cache.ts'

// The action's post step. A cancelled job may have killed the main step before it removed its
// cluster and its files.
if (process.env.STATE_journal) removeLeftovers(process.env.STATE_journal)
// An upload that was given up must not keep the step alive.
saveChangedCache().then(() => process.stdout.write('', () => process.exit()))

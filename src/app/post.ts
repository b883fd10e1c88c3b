import { removeLeftovers } from '../cluster/leftovers.ts'

// The action's post step. A cancelled job may have killed the main step before it removed its
// cluster and its files.
if (process.env.STATE_journal) removeLeftovers(process.env.STATE_journal)

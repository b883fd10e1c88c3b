import { createHash } from 'node:crypto'
import { groupBy } from '../lib/collections.ts'
import type { Blocker } from '../plan/gate.ts'
import type { Change, Place, Plan } from '../plan/plan.ts'
import { isOwn } from '../plan/verdict.ts'

export const FINGERPRINT_LENGTH = 12

export function fingerprint(identity: unknown): string {
  return createHash('sha256')
    .update(JSON.stringify(identity))
    .digest('base64')
    .slice(0, FINGERPRINT_LENGTH)
}

const objectKey = ({ cluster, destination, id }: Place): string =>
  JSON.stringify([cluster, destination, id])

function lossOf({ action, risks }: Change): unknown {
  return [action, risks.includes('recreate'), risks.includes('data-loss')]
}

/** Only the new values count, so that a change keeps its fingerprint when the base moves on. */
function contentOf(change: Change): unknown {
  if (change.action === 'deleted') return lossOf(change)
  const fields = change.fields
    .filter(({ cause }) => cause === 'change')
    .map(({ path, after }) => ({ path, after }))
  return [lossOf(change), fields, change.manifest]
}

/** Identifies a blocker across pushes. Line numbers are left out, since they shift. */
export function fingerprinter(plan: Plan): (blocker: Blocker) => string {
  const changesTo = groupBy(plan.changes.filter(isOwn), objectKey)
  const identityOf = (blocker: Blocker): unknown => {
    switch (blocker.reason) {
      case 'destructive':
      case 'data-loss':
        return lossOf(blocker.entry)
      case 'changes':
        return contentOf(blocker.entry)
      default: {
        const { code, message, kustomization, source } = blocker.entry
        if (code === 'rule-matched')
          return [code, changesTo.get(objectKey(blocker.entry))?.map(contentOf)]
        return [code, kustomization, source?.file, message.replace(/line \d+/g, '')]
      }
    }
  }
  return (blocker) => fingerprint([objectKey(blocker.entry), identityOf(blocker)])
}

import { inventoryOf } from '../cluster/inventory.ts'
import type { Entry } from '../compare/entry.ts'
import type { ApplierPair } from '../fleet/applier.ts'
import { formatPath } from '../manifest/field-path.ts'
import { idOf, type KubeObject, keyOf } from '../manifest/object.ts'
import { plural } from '../plan/verdict.ts'
import type { Look } from './applier-state.ts'

const FAULTS = {
  missing: 'does not exist',
  remaining: 'still exists',
  deleting: 'is being deleted',
  unlisted: 'is not in its inventory',
  listed: 'is still in its inventory',
}

type ObjectResult = { is: 'as-planned' | 'unknown' } | { is: 'faulty'; fault: string }

/** How the objects of one applier compare with the plan. */
export interface ObjectsResult {
  /** A sentence on the first object that is not as planned. */
  fault: string | undefined
  faultyIds: string[]
  /** All that is wrong is that deletions are still under way. */
  isDeleting: boolean
  /** The plan changes objects, and none of those changes can be seen. */
  isUnseen: boolean
  /** Empty, or a space and a sentence on what could not be compared. */
  caveat: string
}

const faulty = (fault: string): ObjectResult => ({ is: 'faulty', fault })

/** An object that may not be read still shows in its applier's inventory. */
function checkByInventory({ ref, action, follows }: Entry, owner: KubeObject | undefined) {
  const isListed = inventoryOf(owner)?.some((item) => keyOf(item) === keyOf(ref))
  // What goes with its Namespace or definition stays in the inventory.
  if (follows || isListed !== (action === 'deleted')) return undefined
  return faulty(isListed ? FAULTS.listed : FAULTS.unlisted)
}

async function checkObject(
  { checker, reader, expected }: Look,
  entry: Entry,
  owner: KubeObject | undefined,
): Promise<ObjectResult> {
  const { ref, apiVersion, action, base, head, destination } = entry
  const isNameUnknown =
    checker.hasGuessedName(ref.name) || expected.state.workspace.vault.hasTokens(keyOf(ref))
  if (destination !== undefined || isNameUnknown) return { is: 'unknown' }
  const live = await reader.read(ref, apiVersion)
  if (live === 'forbidden') return checkByInventory(entry, owner) ?? { is: 'unknown' }
  if (action === 'deleted' || !head) {
    if (!live) return { is: 'as-planned' }
    return faulty(live.metadata.deletionTimestamp ? FAULTS.deleting : FAULTS.remaining)
  }
  const check = checker.check(action === 'created' ? undefined : base, head, live)
  if (check.is === 'different') return faulty(`differs from the plan at ${formatPath(check.path)}`)
  return check.is === 'missing' ? faulty(FAULTS.missing) : { is: check.is }
}

/** `owner` is the live applier, if there is one. */
export async function checkObjects(
  look: Look,
  pair: ApplierPair,
  owner: KubeObject | undefined,
): Promise<ObjectsResult> {
  const results = await Promise.all(
    look.expected
      .entriesOf(pair)
      .map(async (entry) => ({ id: idOf(entry.ref), ...(await checkObject(look, entry, owner)) })),
  )
  const faults = results.filter((result) => result.is === 'faulty')
  const unknown = results.filter(({ is }) => is === 'unknown').length
  const [first, ...others] = faults
  const more = others.length > 0 ? ` ${plural(others.length, 'more object')} went wrong.` : ''
  return {
    fault: first && `${first.id} ${first.fault}.${more}`,
    faultyIds: faults.map(({ id }) => id),
    isDeleting: faults.every(({ fault }) => fault === FAULTS.deleting),
    isUnseen: unknown > 0 && unknown === results.length,
    caveat: unknown > 0 ? ` ${plural(unknown, 'object')} could not be compared.` : '',
  }
}

import { setImmediate as nextTurn } from 'node:timers/promises'
import { cached } from '../lib/memo.ts'
import { isMap, listAt } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { takesShortcuts } from '../system/shortcuts.ts'
import type { Api, ReadResult, Resource } from './api.ts'

export type ReadObject = (
  resource: Resource,
  namespace: string,
  name: string,
) => Promise<ReadResult>

interface Batch {
  wanted: number
  listed?: Promise<Map<string, KubeObject>>
}

const WORTH_A_LIST = 20
const LONGEST_LIST = 1000

/**
 * Answers many reads of one kind in one namespace from a single list. What the list lacks, for
 * whatever reason, is read by itself, so only a direct read ever says that an object is missing.
 */
export function batchedReads(api: Api): ReadObject {
  const batches = new Map<string, Batch>()

  async function list(
    resource: Resource,
    path: string,
    wanted: number,
  ): Promise<Map<string, KubeObject>> {
    // A list would fetch Secrets that the plan has no need of.
    if (wanted < WORTH_A_LIST || resource.plural === 'secrets' || !takesShortcuts())
      return new Map()
    const { status, body } = await api.client.request(
      `${path}?limit=${Math.min(2 * wanted, LONGEST_LIST)}`,
    )
    const items = status === 200 ? (listAt(body, 'items').filter(isMap) as KubeObject[]) : []
    const type = { apiVersion: resource.apiVersion, kind: resource.kind }
    return new Map(items.map((item) => [item.metadata.name, { ...type, ...item }]))
  }

  return async (resource, namespace, name) => {
    const path = api.pathOf(resource, namespace)
    const batch = cached(batches, path, (): Batch => ({ wanted: 0 }))
    batch.wanted++
    batch.listed ??= nextTurn().then(() => list(resource, path, batch.wanted))
    return (await batch.listed).get(name) ?? api.get(resource, namespace, name)
  }
}

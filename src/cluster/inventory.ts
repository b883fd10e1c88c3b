import { at, type Json, listAt, textAt } from '../manifest/json.ts'
import type { ObjectRef } from '../manifest/object.ts'

export interface InventoryEntry extends ObjectRef {
  apiVersion: string
}

/** An id is `namespace_name_group_Kind`. A name may hold `_`, and RBAC names write `:` as `__`. */
function parseEntry(entry: Json): InventoryEntry[] {
  const [, namespace, name, group, kind] =
    /^([^_]*)_(.+)_([^_]*)_([^_]+)$/s.exec(textAt(entry, 'id') ?? '') ?? []
  if (name === undefined || group === undefined || kind === undefined) return []
  const version = textAt(entry, 'v') ?? 'v1'
  const restored = group === 'rbac.authorization.k8s.io' ? name.replaceAll('__', ':') : name
  return [
    {
      group,
      kind,
      namespace: namespace || undefined,
      name: restored,
      apiVersion: group ? `${group}/${version}` : version,
    },
  ]
}

/** What a live Kustomization has applied. Undefined if it has never reconciled. */
export function inventoryOf(kustomization: Json | undefined): InventoryEntry[] | undefined {
  return at(kustomization, 'status', 'inventory') === undefined
    ? undefined
    : listAt(kustomization, 'status', 'inventory', 'entries').flatMap(parseEntry)
}

import type { Changed } from '../appliers/kind.ts'
import type { Sides } from '../lib/sides.ts'
import { at, isEqual, textAt } from '../manifest/json.ts'
import { withoutHashSuffix } from '../manifest/object.ts'
import type { Applier } from './applier.ts'
import type { ObjectIndex } from './object-index.ts'

/** Why an applier must be planned. Empty if its spec and all that it reads are unchanged. */
export function reasonsFor(base: Applier | undefined, head: Applier | undefined): string[] {
  if (!base || !head) return [base ? 'it is removed' : 'it is new']
  const isSameSpec =
    (base.object === head.object || isEqual(base.object.spec, head.object.spec)) &&
    base.policy.suspended === head.policy.suspended
  return [
    ...(isSameSpec ? [] : ['its spec changed']),
    ...head.kind.reasons(base.inputs, head.inputs),
  ]
}

/** The changed files, the sources and data that differ, and the HelmCharts that use those. */
export function whatChanged(indexes: Sides<ObjectIndex>, paths: readonly string[]): Changed {
  const [base, head] = [indexes.base.referable(), indexes.head.referable()]
  const all = [...base, ...head]
  const differs = (key: string): boolean =>
    ['spec', 'data'].some((field) => !isEqual(at(base.get(key), field), at(head.get(key), field)))
  const names = new Set(
    all
      .filter(([key]) => differs(key))
      .map(([, object]) => withoutHashSuffix(object.metadata.name)),
  )
  const users = all.filter(([, object]) =>
    names.has(textAt(object, 'spec', 'sourceRef', 'name') ?? ''),
  )
  return { names: [...names, ...users.map(([, object]) => object.metadata.name)], paths }
}

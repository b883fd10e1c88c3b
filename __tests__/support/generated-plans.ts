import fc from 'fast-check'
import type { Change, ChangeData, Plan, SourceLocation } from '../../src/plan/plan.ts'
import { created, deleted, drifted, field, IMAGE, planOf, problem, times } from './plans.ts'

const FATES = [
  'edit',
  'edit',
  'bump',
  'bump',
  'create',
  'delete',
  'recreate',
  'regenerate',
] as const
const SIDE_RISKS = ['wider-rbac', 'public-exposure', 'privileges', 'scale-to-zero']

/** What happens to one object. Few values are drawn, so that many objects share a change. */
const variants = fc.record({
  fate: fc.constantFrom(...FATES),
  values: fc.dictionary(fc.constantFrom('a', 'b', 'c'), fc.nat(1), { minKeys: 1 }),
  risk: fc.option(fc.constantFrom(...SIDE_RISKS), { freq: 2 }),
  restarts: fc.boolean(),
  file: fc.constantFrom('shared', 'object', 'cluster'),
})
type Variant = typeof variants extends fc.Arbitrary<infer Value> ? Value : never

function changesOf(variant: Variant, object: number, cluster: string): Change[] {
  const name = `o${object}x`
  const file = { shared: 'base', object: name, cluster: `${cluster}/${name}` }[variant.file]
  const at = (line: number): SourceLocation => ({ file: `apps/${file}.yaml`, line })
  const fields = Object.entries(variant.values).map(([key, value]) => ({
    ...field(`spec.${key}`, 'old', `new-${key}${value}`),
    source: at(key.charCodeAt(0)),
  }))
  const risks = [...(variant.restarts ? ['restart'] : []), ...(variant.risk ? [variant.risk] : [])]
  const place: Partial<ChangeData> = {
    cluster,
    kustomization: `flux-system/k${object % 3}`,
    source: at(1),
  }
  const id = `Deployment/shop/${name}`
  const image = { ...field(IMAGE, `${name}:1.0.0`, `${name}:1.0.1`), source: at(7) }
  const [old, current] = [`ConfigMap/shop/${name}-old`, `ConfigMap/shop/${name}-new`]
  const byFate: Record<Variant['fate'], Change[]> = {
    edit: [drifted(id, fields, { ...place, risks })],
    bump: [drifted(id, [image, ...fields.slice(1)], { ...place, risks: ['restart'] })],
    create: [created(id, variant.values, { ...place, risks: variant.risk ? [variant.risk] : [] })],
    delete: [
      deleted(`PersistentVolumeClaim/shop/${name}`, {
        ...place,
        removedAt: { ...at(5), side: 'base' },
        risks: ['data-loss'],
      }),
    ],
    recreate: [
      drifted(`Job/shop/${name}`, fields.slice(1), { ...place, risks: ['recreate', ...risks] }),
    ],
    regenerate: [
      created(current, {}, { ...place, fields, replaces: old }),
      deleted(old, { ...place, replacedBy: current }),
    ],
  }
  return byFate[variant.fate]
}

/** Up to 9 clusters and 24 objects. A cluster gets an object's usual change, another, or none. */
export const generatedPlans: fc.Arbitrary<Plan> = fc
  .tuple(
    fc.integer({ min: 1, max: 9 }),
    fc.array(fc.tuple(variants, variants, fc.array(fc.nat(5), { minLength: 9, maxLength: 9 })), {
      minLength: 1,
      maxLength: 24,
      size: 'max',
    }),
  )
  .map(([count, objects]) => {
    const paths = times(count, (index) => `site${index}x`)
    const changes = objects.flatMap(([usual, other, choices], object) =>
      paths.flatMap((cluster, index) => {
        const variant = [usual, usual, usual, other][choices[index] ?? 0]
        return variant ? changesOf(variant, object, cluster) : []
      }),
    )
    const warnings = changes
      .filter((_, index) => index % 7 === 0)
      .map(({ cluster, id }) => problem('held-up', 'It waits.', { cluster, id }))
    const clusters = paths.map((path) => ({
      path,
      affected: true,
      planned: true,
      target: 'git' as const,
    }))
    return planOf(changes, { clusters, warnings })
  })

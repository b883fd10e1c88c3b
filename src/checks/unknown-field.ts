import type { SubjectFinding } from '../compare/entry.ts'
import { unknownToNewestFlux } from '../definitions/flux.ts'
import { minorOf, NEWEST_FLUX } from '../definitions/flux-versions.ts'
import { type UnknownField, unknownFields } from '../definitions/unknown-fields.ts'
import type { ClusterState } from '../fleet/state.ts'
import { formatPath, toFieldPath } from '../manifest/field-path.ts'
import { entriesOf, isMap, type Json } from '../manifest/json.ts'
import { groupOf, type KubeObject } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import { isValidated, type ObjectPair, type Target } from '../targets/target.ts'
import type { Check } from './check.ts'
import { editsIn } from './edits.ts'
import { placedAt } from './place.ts'

const FLUX_GROUP = /\.fluxcd\.io$|^fluxcd\.controlplane\.io$/
const FREE_FORM = /^(spec\.values|metadata\.(labels|annotations))$/

function keysOf(value: Json | undefined, path = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => keysOf(item, path))
  if (!isMap(value) || FREE_FORM.test(path)) return []
  return entriesOf(value).flatMap(([key, item]) => {
    const inner = path ? `${path}.${key}` : key
    return [inner, ...keysOf(item, inner)]
  })
}

/**
 * The repository's own definition decides. Without one, a Flux newer than flux-plan knows may have
 * any field.
 */
async function lookUp(
  state: ClusterState,
  destination: string | undefined,
  object: KubeObject,
): Promise<UnknownField[]> {
  const own = state.definitions('head', destination).of(object)
  if (own) return unknownFields(object, own)
  return (minorOf(state, 'head') ?? 0) > NEWEST_FLUX ? [] : unknownToNewestFlux(object)
}

async function findingsOf(
  state: ClusterState,
  target: Target,
  { base, head }: ObjectPair,
): Promise<SubjectFinding[]> {
  const { applier, object } = head
  if (isValidated(head, target) || !FLUX_GROUP.test(groupOf(object.apiVersion))) return []
  // A new API version may lack a field that the old one had.
  const former = new Set(base?.object.apiVersion === object.apiVersion ? keysOf(base.object) : [])
  if (keysOf(object).every((key) => former.has(key))) return []
  const unknown = await lookUp(state, applier.destination, object)
  return unknown
    .filter(
      ({ pointer }) => !former.has(pointer.filter((step) => typeof step === 'string').join('.')),
    )
    .filter(({ pointer }) => !state.workspace.vault.hasTokens([...pointer]))
    .map(({ pointer, meant }) => {
      const path = toFieldPath(object, pointer)
      const message = `The kind ${object.kind} has no field ${formatPath(path)}, so the API server will refuse it and ${applier.id} will fail.`
      const remedy = meant ? `Did you mean ${meant}?` : 'Remove it, or check its indentation.'
      return {
        ...placedAt(state, head, warning('unknown-field', message, { remedy }), path),
        refuses: true,
      }
    })
}

export const unknownField: Check = {
  foresee: async (state, target) =>
    (await Promise.all(editsIn(state).map((edit) => findingsOf(state, target, edit)))).flat(),
}

import * as z from 'zod/mini'
import { cached } from '../../lib/memo.ts'
import { type Json, mapAt } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'

// A field of the wrong type counts as absent: refusing it is the API server's part.
const text = z.catch(z.optional(z.string().check(z.minLength(1))), undefined)
const flag = z.catch(z.boolean(), false)
const list = z.catch(z.array(z.custom<Json>()), [])

const schema = z.object({
  path: z.catch(z.string().check(z.minLength(1)), './'),
  prune: flag,
  force: flag,
  suspend: flag,
  deletionPolicy: text,
  serviceAccountName: text,
  dependsOn: list,
  ignore: list,
})

const specs = new WeakMap<KubeObject, z.output<typeof schema>>()

/** The fields of a Kustomization that decide where it reads and how it applies. */
export function specOf(kustomization: KubeObject): z.output<typeof schema> {
  return cached(specs, kustomization, () => schema.parse(mapAt(kustomization, 'spec')))
}

import * as z from 'zod/mini'
import { TARGETS } from './codes.ts'
import type { ChangeData, PlanValue, ProblemData, UntouchedData } from './plan.ts'

// Objects are loose: the format only ever gains fields, and a reader keeps those that it does not know.
const text = z.string()
const maybeText = z.optional(text)
const flag = z.optional(z.boolean())
const count = z.int().check(z.nonnegative())
const cause = z.enum(['change', 'existing-drift'])
const value = z.optional(z.unknown() as z.ZodMiniType<PlanValue>)
const revision = text.check(z.regex(/^([0-9a-f]{40}|[0-9a-f]{64})?$/))
const source = z.optional(
  z.looseObject({ file: text, line: z.optional(z.int().check(z.positive())), side: z.optional(z.literal('base')) }),
)
const place = {
  cluster: maybeText,
  kustomization: maybeText,
  release: maybeText,
  destination: maybeText,
  id: maybeText,
}
const objectPlace = { ...place, cluster: text, kustomization: text, id: text }

const change: z.ZodMiniType<ChangeData> = z.looseObject({
  ...objectPlace,
  action: z.enum(['created', 'drifted', 'deleted']),
  apiVersion: text,
  cause,
  source,
  removedAt: source,
  template: maybeText,
  risks: z._default(z.array(text), []),
  fields: z._default(
    z.array(z.looseObject({ path: text, before: value, after: value, masked: flag, cause, source })),
    [],
  ),
  manifest: value,
  blocked: flag,
  hook: maybeText,
  replaces: maybeText,
  replacedBy: maybeText,
})
const untouched: z.ZodMiniType<UntouchedData> = z.looseObject({ ...objectPlace, reason: text })
const problem: z.ZodMiniType<ProblemData> = z.looseObject({ ...place, code: text, message: text, source })

export const planSchema = z.looseObject({
  schemaVersion: z.literal(1),
  base: revision,
  head: revision,
  uncommitted: flag,
  pullRequestHead: z.optional(revision),
  clusters: z.array(
    z.looseObject({ path: text, affected: z.boolean(), planned: z.boolean(), target: z.enum(TARGETS) }),
  ),
  changes: z.array(change),
  untouched: z.array(untouched),
  errors: z.array(problem),
  warnings: z.array(problem),
  unchecked: z.array(problem),
  stats: z.looseObject({
    kustomizations: count,
    affected: count,
    builds: count,
    ignoredFields: z._default(count, 0),
    noiseFields: z._default(count, 0),
  }),
})

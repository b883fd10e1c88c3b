import * as z from 'zod/mini'
import { matchesSelector, SelectorError } from '../../manifest/selector.ts'
import { PROBLEM_CODES, RISKS } from '../../plan/codes.ts'
import { ACTION_OPTIONS, oneOf, PLAN_OPTIONS } from '../options.ts'

const text = z.string('must be text').check(z.minLength(1, 'must not be empty'))

function described<T extends z.ZodMiniType>(schema: T, description: string): z.ZodMiniOptional<T> {
  const optional = z.optional(schema)
  z.globalRegistry.add(optional, { description })
  return optional
}

/**
 * A map that refuses other keys, since a misspelt one would widen a rule or drop a setting in
 * silence.
 */
function strictMap<Shape extends z.core.$ZodLooseShape>(shape: Shape, example: string) {
  const keys = Object.keys(shape).filter((key) => key !== '$schema')
  return z.strictObject(shape, {
    error: ({ code }) =>
      code === 'unrecognized_keys'
        ? `The keys here are ${keys.join(', ')}`
        : `must be a map, such as ${example}`,
  })
}

function isValidSelector(field: string, pattern: string): boolean {
  try {
    matchesSelector({ [field]: pattern }, { apiVersion: 'v1', kind: '', metadata: { name: '' } })
    return true
  } catch (error) {
    if (error instanceof SelectorError) return false
    throw error
  }
}

function selecting(field: string, what: string) {
  return z.optional(
    text.check(z.refine((typed) => isValidSelector(field, typed), `must be ${what}`)),
  )
}

const namePattern = selecting('name', 'a valid regular expression')
const labelSelector = selecting('labelSelector', 'a valid label selector')

const POINTERS = 'must be a list of JSON Pointers, such as [/spec/replicas]'
const pointer = z
  .string(POINTERS)
  .check(z.regex(/^(\/|$)/, 'must be a JSON Pointer, such as /spec/replicas'))
const target = {
  // The core group has no name.
  group: z.optional(z.union([z.literal(''), namePattern], 'must be a valid regular expression')),
  version: namePattern,
  kind: namePattern,
  name: namePattern,
  namespace: namePattern,
  labelSelector,
  annotationSelector: labelSelector,
}
const ignoreRule = strictMap(
  {
    paths: z.array(pointer, POINTERS).check(z.minLength(1, POINTERS)),
    target: z.optional(strictMap(target, '{ kind: Deployment }')),
  },
  '{ paths: [/spec/replicas] }',
)
export const ignoreRulesSchema = z.array(
  ignoreRule,
  'must be a list of rules, each with paths and an optional target',
)

/**
 * A list or a regular expression in this place would match nothing, so the rule would guard
 * nothing.
 */
const nameOrGlob = (example: string) =>
  text.check(
    z.regex(
      /^([\w*?-]|\[[\w^-]+\])*$/,
      `must be one name or glob, such as ${example}. Write a rule for each`,
    ),
  )

const ruleSchema = strictMap(
  {
    code: described(
      z.enum(PROBLEM_CODES, 'must be the code of a finding, as the JSON plan gives it'),
      'Of a finding',
    ),
    risk: described(oneOf(RISKS), 'Of a change'),
    action: described(oneOf(['created', 'drifted', 'deleted']), 'Of a change'),
    kind: described(nameOrGlob('Deployment'), "The object's kind, or a glob"),
    namespace: described(nameOrGlob('preview-*'), "The object's namespace, or a glob"),
    cluster: described(text, "The cluster's path, or a glob"),
    level: oneOf(['off', 'warning', 'error']),
  },
  '{ risk: data-loss, level: error }',
).check(
  z.refine(
    (rule) => Object.keys(rule).length > 1,
    'must say what it applies to, such as a code or a risk',
  ),
  z.refine(
    ({ code, risk, action }) => !(code && (risk || action)),
    'can never match: a finding has a code, and a change has a risk and an action. Write two rules',
  ),
)

const option = <T extends z.ZodMiniType>({
  schema,
  description,
}: {
  schema: T
  description: string
}) => described(schema, description)

function mapOf<Value extends z.ZodMiniType>(key: RegExp, form: string, value: Value) {
  return z.record(z.string().check(z.regex(key)), value, {
    error: ({ code }) =>
      code === 'invalid_key' ? `must be named in the form ${form}` : `must be a map, by ${form}`,
  })
}

const OUTSIDE = 'must be a directory inside the repository'
const ownDirectory = z.string(OUTSIDE).check(z.regex(/^(?!\/|(.*\/)?\.\.(\/|$))./, OUTSIDE))
const scalar = z.union(
  [z.string(), z.number(), z.boolean()],
  'must be a single value. Write "" for an empty one',
)

export const configSchema = strictMap(
  {
    $schema: z.optional(text),
    path: option(PLAN_OPTIONS.path),
    all: option(PLAN_OPTIONS.all),
    target: option(PLAN_OPTIONS.target),
    validate: option(PLAN_OPTIONS.validate),
    context: option(PLAN_OPTIONS.context),
    'kubernetes-version': option(PLAN_OPTIONS['kubernetes-version']),
    crds: option(PLAN_OPTIONS.crds),
    schemas: option(PLAN_OPTIONS.schemas),
    fleet: option(PLAN_OPTIONS.fleet),
    source: described(
      mapOf(
        /^((GitRepository|OCIRepository|Bucket|ExternalArtifact)\/[^/=]+\/[^/=]+|oci:\/\/[^=]+:[^/=:]+)$/,
        'KIND/NAMESPACE/NAME or oci://ADDRESS:TAG',
        ownDirectory,
      ),
      PLAN_OPTIONS.source.description,
    ),
    var: described(mapOf(/^[_A-Za-z]\w*$/, 'NAME', scalar), PLAN_OPTIONS.var.description),
    ignore: described(
      z.union([ignoreRulesSchema, text]),
      `${PLAN_OPTIONS.ignore.description}, or their file`,
    ),
    'flux-version': option(PLAN_OPTIONS['flux-version']),
    helm: option(PLAN_OPTIONS.helm),
    'api-versions': option(PLAN_OPTIONS['api-versions']),
    'check-images': option(PLAN_OPTIONS['check-images']),
    offline: option(PLAN_OPTIONS.offline),
    format: option(PLAN_OPTIONS.format),
    'fail-on': option(ACTION_OPTIONS['fail-on']),
    'acknowledge-label': option(ACTION_OPTIONS['acknowledge-label']),
    'not-deployed': described(
      z.array(text, 'must be a list'),
      'Globs of the files that Flux is not meant to read',
    ),
    'private-gateways': described(
      z.array(text, 'must be a list'),
      'Globs of the gateways and ingress classes that cannot be reached from outside',
    ),
    rules: described(
      z.array(ruleSchema, 'must be a list of rules'),
      'Raise or lower findings and changes. The last rule that matches holds',
    ),
  },
  '"fail-on: [data-loss]"',
)

/** As it is written: a key that the file leaves out has no default here. */
export type Config = z.output<typeof configSchema>
export type Rule = z.output<typeof ruleSchema>

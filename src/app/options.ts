import * as z from 'zod/mini'
import { parseDuration } from '../lib/duration.ts'
import type { Json } from '../manifest/json.ts'
import { TARGETS } from '../plan/codes.ts'
import { FAIL_REASONS } from '../plan/gate.ts'
import { PINNED } from '../programs/pins.ts'
import { FORMATS } from '../report/formats.ts'
import { UserError } from '../system/errors.ts'

export interface OptionSpec {
  description: string
  schema: z.ZodMiniType
  /** The name of the option's value in help texts. A switch has none. */
  value?: string
  repeats?: boolean
  /** The values that a shell offers. */
  choices?: readonly string[]
  /** For help texts: the default in words, where the schema has no default value. */
  otherwise?: string
}

/** The flags of the command, or the inputs of the action. */
export interface Flags {
  given: Record<string, unknown>
  /** An option's name as the user wrote it. */
  spell: (name: string) => string
}

const VALIDATE_MODES = ['auto', 'sandbox', 'kind', 'off'] as const

const COMMAND_FAIL_REASONS = [...FAIL_REASONS, 'nothing'] as const

const text = z.optional(z.string('must be text').check(z.minLength(1, 'must not be empty')))
const flag = (initial: boolean) => z._default(z.boolean('must be true or false'), initial)
export const oneOf = <const T extends readonly [string, ...string[]]>(choices: T) =>
  z.enum(choices, `must be one of ${choices.join(', ')}`)
const list = <T extends z.ZodMiniType>(item: T) => z._default(z.array(item, 'must be a list'), [])
const shaped = (pattern: RegExp, form: string) =>
  z.string(`must be of the form ${form}`).check(z.regex(pattern, `must be of the form ${form}`))
const version = (example: string) =>
  z.optional(
    z.pipe(
      shaped(/^v?\d+\.\d+(\.\d+)?$/, example),
      z.transform((typed) => typed.replace(/^v/, '')),
    ),
  )

/** Text that is neither true nor false stays as it is, for the schema to refuse. */
export function toSwitch(typed: string): boolean | string {
  return /^(true|false)$/i.test(typed) ? typed.toLowerCase() === 'true' : typed
}

/**
 * The options of both the command and the action. docs/reference/options.md and action.yml are
 * checked against these.
 */
export const PLAN_OPTIONS = {
  repo: {
    value: 'DIR',
    schema: z._default(z.string(), '.'),
    description: 'The Git checkout',
    otherwise: 'the current directory',
  },
  base: {
    value: 'REV',
    schema: text,
    description: 'The revision to compare with, from its merge base with the head',
    otherwise: 'origin/HEAD, else main or master',
  },
  head: {
    value: 'REV',
    schema: text,
    description: 'The revision to plan',
    otherwise: 'the working tree',
  },
  config: {
    value: 'FILE',
    schema: text,
    description: 'The configuration, read from the base',
    otherwise: '.flux-plan.yaml',
  },
  path: {
    value: 'DIR',
    repeats: true,
    schema: list(z.string('must be text')),
    description: 'Plan only the cluster with this entry point',
    otherwise: 'every cluster that is found',
  },
  all: { schema: flag(false), description: 'Plan every Kustomization, affected or not' },
  target: {
    value: 'TARGET',
    choices: TARGETS,
    schema: z.optional(oneOf(TARGETS)),
    description: 'What the head is compared with: git, cluster, sandbox or kind',
    otherwise: 'cluster with a kubeconfig, else git',
  },
  validate: {
    value: 'MODE',
    choices: VALIDATE_MODES,
    schema: z._default(oneOf(VALIDATE_MODES), 'auto'),
    description: 'Where changed objects are validated: auto, sandbox, kind or off',
  },
  kubeconfig: {
    value: 'FILE',
    schema: text,
    description: 'The kubeconfig of the live cluster',
    otherwise: "with the target cluster, kubectl's",
  },
  context: {
    value: '[PATH=]NAME',
    repeats: true,
    schema: list(z.string('must be text')),
    description: 'A context to use, optionally for one entry point',
    otherwise: 'the current one',
  },
  'kubernetes-version': {
    value: 'VERSION',
    schema: version('1.34 or 1.34.1'),
    description: 'The version of a throwaway cluster, and the one that Helm renders for',
    otherwise: `the cluster's, else ${PINNED.kubernetes.slice(1)}`,
  },
  crds: {
    value: 'PATH',
    repeats: true,
    schema: list(z.string('must be text')),
    description: 'A file, directory or URL with definitions for a throwaway cluster',
  },
  schemas: {
    value: 'TEMPLATE',
    repeats: true,
    schema: list(z.string('must be text')),
    description: 'A kubeconform location template, for kinds that no chart defines',
  },
  fleet: {
    value: 'DIR|URL[#REF]',
    schema: text,
    description: 'The repository that holds the clusters which apply this one',
  },
  source: {
    value: 'KIND/NS/NAME=DIR',
    repeats: true,
    schema: list(
      shaped(
        /^((GitRepository|OCIRepository|Bucket|ExternalArtifact)\/[^/=]+\/[^/=]+|oci:\/\/[^=]+:[^/=:]+)=.+$/,
        'KIND/NAMESPACE/NAME=DIR, such as Bucket/flux-system/apps=publish, or oci://ADDRESS:TAG=DIR',
      ),
    ),
    description: 'Take the content of a source from a directory',
  },
  var: {
    value: 'NAME=VALUE',
    repeats: true,
    schema: list(shaped(/^[_A-Za-z]\w*=/, 'NAME=VALUE')),
    description: 'A non-secret value for a variable that Git does not hold',
  },
  ignore: {
    value: 'FILE',
    schema: text,
    description: 'Rules, shaped like spec.ignore, for fields to hide from the report',
  },
  'flux-version': {
    value: 'VERSION',
    schema: version('2.9 or 2.9.4'),
    description: 'The version of Flux whose behaviour is planned',
    otherwise: 'the one in use, else the newest',
  },
  helm: { schema: flag(true), description: 'Render HelmReleases' },
  'api-versions': {
    value: 'API',
    repeats: true,
    schema: list(shaped(/^[\w.-]+(\/[\w.-]+){0,2}$/, 'GROUP/VERSION or GROUP/VERSION/KIND')),
    description: 'An API that charts may take the cluster to have',
    otherwise: 'those that Git shows',
  },
  'check-images': {
    schema: flag(false),
    description: 'Ask the registries whether newly named images exist',
  },
  offline: {
    schema: flag(false),
    description: 'Fetch nothing, and list what is left out as unchecked',
  },
  format: {
    value: 'FORMAT',
    choices: FORMATS,
    schema: z._default(oneOf(FORMATS), 'text'),
    description: 'How the plan is printed: text, markdown, json or html',
  },
} satisfies Record<string, OptionSpec>

const wait = {
  value: 'DURATION',
  schema: z._default(
    z.pipe(
      z.transform((typed) => (typed === '0' ? 0 : parseDuration(typed))),
      z.number('must be a duration with a unit, such as 90s or 10m'),
    ),
    600,
  ),
  description: 'How long to wait for Flux',
  otherwise: '10m',
}

/** The flags that only some of the commands take. */
export const COMMAND_OPTIONS = {
  staged: { schema: flag(false), description: 'Plan what is staged, in place of the working tree' },
  only: {
    value: 'NAME',
    repeats: true,
    schema: list(z.string('must be text').check(z.minLength(1, 'must not be empty'))),
    description: 'Show only this Kustomization, HelmRelease or directory',
    otherwise: 'all',
  },
  'fail-on': {
    value: 'REASON',
    repeats: true,
    choices: COMMAND_FAIL_REASONS,
    schema: z.optional(
      z.pipe(
        z.transform((typed: string[]) => typed.flatMap((each) => each.trim().split(/[\s,]+/))),
        z.array(oneOf(COMMAND_FAIL_REASONS)),
      ),
    ),
    description: `Exit 1 only for this: ${COMMAND_FAIL_REASONS.join(', ')}. An error still exits 2`,
    otherwise: 'any change exits 1',
  },
  releases: { schema: flag(false), description: 'Also print what the HelmReleases render' },
  values: {
    schema: flag(false),
    description: "Print the HelmReleases' merged values instead, with the charts' defaults",
  },
  wait,
} satisfies Record<string, OptionSpec>

export const ACTION_OPTIONS = {
  'github-token': {
    value: 'TOKEN',
    schema: z._default(z.string(), ''),
    description: 'The token for comments, checks and fetching the base',
  },
  comment: { schema: flag(true), description: 'Keep a summary comment up to date' },
  'comment-key': {
    value: 'KEY',
    schema: text,
    description: 'Tells several comments on one pull request apart',
  },
  'review-comments': {
    schema: flag(true),
    description: 'Comment on the lines that cause findings and destructive changes',
  },
  'check-name': {
    value: 'NAME',
    schema: text,
    description: 'Also create a check run of this name',
  },
  plans: {
    value: 'PATH',
    repeats: true,
    schema: list(z.string('must be text')),
    description: 'Publish these saved plans and build nothing',
  },
  'fail-on': {
    value: 'REASON',
    repeats: true,
    schema: list(oneOf(FAIL_REASONS)),
    description: 'Further reasons to fail: unchecked, destructive, data-loss, warnings, changes',
  },
  'acknowledge-label': {
    value: 'LABEL',
    schema: text,
    description: 'A label that lets through what fail-on or a rule would fail',
  },
  'verdict-label': {
    schema: flag(false),
    description: 'Keep a label with the verdict on the pull request',
  },
  cache: {
    schema: flag(true),
    description: "Restore and save downloads and builds with GitHub's cache service",
  },
  verify: {
    schema: flag(false),
    description: 'After a push, wait for Flux and tell the merged pull request what it did',
  },
  wait,
} satisfies Record<string, OptionSpec>

type ParsedOptions<T extends Record<string, OptionSpec>> = {
  [Name in keyof T]: z.output<T[Name]['schema']>
}

export interface Options extends ParsedOptions<typeof PLAN_OPTIONS> {
  target: (typeof TARGETS)[number]
  /** From `ignore` or the configuration, validated, and as the base has them. */
  ignoreRules: Json[]
  /** Globs of the files that Flux is not meant to read. */
  notDeployed: string[]
  /** Globs of the gateways and ingress classes that cannot be reached from outside. */
  privateGateways?: string[] | undefined
}
export type ActionOptions = ParsedOptions<typeof ACTION_OPTIONS>

/** A faulty value is never repeated, since it may be a secret. */
export function parseOptions<T extends Record<string, OptionSpec>>(
  specs: T,
  { given, spell }: Flags,
): ParsedOptions<T> {
  const entries = Object.entries(specs).map(([name, { schema }]) => {
    const result = schema.safeParse(given[name])
    if (!result.success) throw new UserError(`${spell(name)} ${result.error.issues[0]?.message}.`)
    return [name, result.data]
  })
  return Object.fromEntries(entries)
}

export function parsePlanOptions({ given, spell }: Flags): Options {
  const options = parseOptions(PLAN_OPTIONS, { given, spell })
  const target = options.target ?? (options.kubeconfig ? 'cluster' : 'git')
  if (
    (target === 'sandbox' || target === 'kind') &&
    (options.kubeconfig || options.context.length > 0)
  ) {
    throw new UserError(
      `The target ${target} writes only to a cluster that it starts itself, so it refuses ${spell('kubeconfig')} and ${spell('context')}. Remove them, or use the target cluster.`,
    )
  }
  const hasNamedTarget = options.target !== undefined || options.kubeconfig !== undefined
  const validate = options.validate === 'auto' && hasNamedTarget ? 'off' : options.validate
  return { ...options, target, validate, ignoreRules: [], notDeployed: [] }
}

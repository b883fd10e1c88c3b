import { isDeepStrictEqual } from 'node:util'
import { joinInside, textOf } from '../../files/tree.ts'
import type { Revisions } from '../../git/revisions.ts'
import { onBothSides, type Side } from '../../lib/sides.ts'
import type { Json } from '../../manifest/json.ts'
import { type Finding, warning } from '../../plan/finding.ts'
import { inStableOrder } from '../../plan/order.ts'
import type { Plan } from '../../plan/plan.ts'
import { findClusters } from '../../roots/clusters.ts'
import { withFindings } from '../../secrets/own-errors.ts'
import { type Flags, type Options, parsePlanOptions } from '../options.ts'
import { type ComparedRevisions, type Copies, locateNamed } from './locate.ts'
import { type Parsed, parseConfig, parseIgnoreFile, type TextFile } from './parse.ts'
import { applyRules, type NumberedRule, rulesForNoCluster } from './rules.ts'
import type { Config } from './schema.ts'

export interface Configuration {
  options: Options
  /** What is wrong with the files of settings. `judge` puts it in the plan. */
  findings: Finding[]
  /** Applies the rules to a finished plan. */
  judge(plan: Plan): Plan
}

interface ReadCopies<T> {
  base: T | undefined
  head: T | undefined
  findings: Finding[]
}

/**
 * An invalid file at the base is only a warning for the change that fixes it, or no such change
 * could merge.
 */
async function read<T>(
  copies: Copies,
  parse: (file: TextFile, side: Side) => Promise<Parsed<T>>,
): Promise<ReadCopies<T>> {
  const { base, head } = await onBothSides(async (side) => {
    const copy = copies[side]
    return copy && parse({ name: copy.name, text: textOf(copy.file) }, side)
  })
  const values = { base: base?.value, head: head?.value }
  if (!copies.isChanged) return { ...values, findings: base?.errors ?? [] }
  const isBaseInvalid = base !== undefined && base.value === undefined
  const message = `The base's ${copies.base?.name} is invalid, so this plan is made without it.`
  const unused = warning('invalid-config', message)
  return { ...values, findings: [...(head?.errors ?? []), ...(isBaseInvalid ? [unused] : [])] }
}

/**
 * A pull request's `path` may only add clusters. A list that adds none is dropped, because fewer
 * files count as unread when clusters are named.
 */
function addingClusters(
  paths: string[],
  revisions: Revisions,
  sources: string[],
): string[] | undefined {
  const discovered = findClusters(revisions, [], sources).clusters.map(({ path }) => path)
  const added = paths.filter((path) => !discovered.includes(joinInside(path) || '.'))
  return added.length > 0 ? [...added, ...discovered] : undefined
}

/** What a change may set for its own plan. */
function settingsAllowedFromHead(head: Config, revisions: Revisions, sources: string[]): Config {
  return {
    path: head.path && addingClusters(head.path, revisions, sources),
    all: head.all,
    target: head.target === 'cluster' ? undefined : head.target,
    validate: head.validate === 'off' ? undefined : head.validate,
    'kubernetes-version': head['kubernetes-version'],
    var: head.var,
    helm: head.helm || undefined,
    'api-versions': head['api-versions'],
    'check-images': head['check-images'],
    format: head.format,
    'fail-on': head['fail-on'],
    rules: head.rules?.filter(({ level }) => level === 'error'),
  }
}

/**
 * The base may list a cluster that an old branch lacks, or one that is gone and that this change
 * strikes out.
 */
function withoutAbsentPaths(base: Config, { trees }: Revisions): Config {
  const exists = (path: string): boolean =>
    Object.values(trees).some((tree) => tree.hasDirectory(joinInside(path)))
  return { ...base, path: base.path?.filter(exists) }
}

/** The keys whose values in the head take effect only after the merge. */
function pendingKeys(used: Config, head: Config | undefined, copies: Copies): string[] {
  const isHeadInvalid = copies.head !== undefined && head === undefined
  if (!copies.isChanged || isHeadInvalid) return []
  const proposed = head ?? {}
  const keys = Object.keys({ ...used, ...proposed }) as (keyof Config)[]
  return keys.filter((key) => key !== '$schema' && !isDeepStrictEqual(used[key], proposed[key]))
}

/** A flag replaces a key, except that `var` and `source` merge by name. */
function underFlags({ given, spell }: Flags, config: Config): Options {
  const typed = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined))
  const own = parsePlanOptions({ given, spell })
  const assignments = (map: object = {}): string[] =>
    Object.entries(map).map(([name, value]) => `${name}=${value}`)
  const target = typed.target || own.kubeconfig ? own.target : config.target
  const merged = {
    ...config,
    ignore: typeof config.ignore === 'string' ? config.ignore : undefined,
    // The same file serves runs that have no cluster, such as a fork's.
    context: target === 'cluster' ? config.context : undefined,
    ...typed,
    target,
    var: [...assignments(config.var), ...own.var],
    source: [...assignments(config.source), ...own.source],
  }
  return parsePlanOptions({ given: merged, spell })
}

async function readIgnoreRules(
  options: Options,
  config: Config,
  comparison: ComparedRevisions,
): Promise<ReadCopies<Json[]>> {
  if (options.ignore !== undefined)
    return read(await locateNamed(options.ignore, 'ignore file', comparison), parseIgnoreFile)
  return { base: config.ignore as Json[] | undefined, head: undefined, findings: [] }
}

function configToUse(
  { base, head }: ReadCopies<Config>,
  copies: Copies,
  comparison: ComparedRevisions,
  flags: Flags,
): Config {
  const { revisions, baseTip } = comparison
  const { source, fleet = base?.fleet } = parsePlanOptions(flags)
  // With a fleet, `path` names clusters of that repository, which these revisions do not show.
  const hasFleet = fleet !== undefined
  if (!base)
    return settingsAllowedFromHead(
      { ...head, ...(hasFleet && { path: undefined }) },
      revisions,
      source,
    )
  const mayBeOutdated = copies.isChanged || baseTip !== revisions.commits.base
  return mayBeOutdated && !hasFleet ? withoutAbsentPaths(base, revisions) : base
}

export async function resolveConfiguration(
  flags: Flags,
  copies: Copies,
  comparison: ComparedRevisions,
): Promise<Configuration> {
  const { trees } = comparison.revisions
  const written = await read(copies, (copy, side) =>
    parseConfig(copy, side === 'head' ? trees.head : undefined),
  )
  const config = configToUse(written, copies, comparison, flags)
  const options = underFlags(flags, config)
  const ignore = await readIgnoreRules(options, config, comparison)
  const findings = [...written.findings, ...ignore.findings]

  const file = (copies.base ?? copies.head)?.name
  const writtenRules = (written.base ?? written.head)?.rules ?? []
  const rules = (config.rules ?? []).map(
    (rule): NumberedRule => ({ ...rule, number: writtenRules.indexOf(rule) + 1 }),
  )
  const pending = pendingKeys(written.base ?? config, written.head, copies)
  const saved = {
    failOn: config['fail-on'],
    acknowledgeLabel: config['acknowledge-label'],
    pending: pending.length > 0 ? pending : undefined,
  }

  const judge = (plan: Plan): Plan => {
    if (file === undefined) return withFindings(plan, findings)
    const unmatched = rulesForNoCluster(written.head?.rules ?? [], copies.head?.name ?? file, plan)
    return {
      ...withFindings(applyRules(plan, rules, file), [...findings, ...unmatched]),
      config: { file, ...saved },
    }
  }
  return {
    options: {
      ...options,
      ignoreRules: ignore.base ?? [],
      privateGateways: config['private-gateways'],
      notDeployed: config['not-deployed'] ?? [],
    },
    findings,
    judge: (plan) => inStableOrder(judge(plan)),
  }
}

import { isDeepStrictEqual } from 'node:util'
import { joinInside, textOf } from '../../files/tree.ts'
import { findClusters } from '../../fleet/roots/clusters.ts'
import type { Revisions } from '../../git/revisions.ts'
import { onBothSides, type Side } from '../../lib/sides.ts'
import type { Json } from '../../manifest/json.ts'
import { type Finding, warning } from '../../plan/finding.ts'
import { inStableOrder } from '../../plan/order.ts'
import type { Plan } from '../../plan/plan.ts'
import type { Configuration } from '../configure.ts'
import { type Flags, type Options, parsePlanOptions } from '../options.ts'
import { type Comparison, type Copies, locateNamed } from './locate.ts'
import { type Parsed, parseConfig, parseIgnoreFile, type TextFile } from './parse.ts'
import { applyRules, type NumberedRule, rulesForNoCluster, withFindings } from './rules.ts'
import type { Config } from './schema.ts'

interface Read<T> {
  base: T | undefined
  head: T | undefined
  findings: Finding[]
}

/** An invalid file at the base is only a warning for the change that mends it, or no such change could merge. */
async function read<T>(copies: Copies, parse: (file: TextFile, side: Side) => Promise<Parsed<T>>): Promise<Read<T>> {
  const { base, head } = await onBothSides(async (side) => {
    const copy = copies[side]
    return copy && parse({ name: copy.name, text: textOf(copy.file) }, side)
  })
  const values = { base: base?.value, head: head?.value }
  if (!copies.isChanged) return { ...values, findings: base?.errors ?? [] }
  const isBaseInvalid = base !== undefined && base.value === undefined
  const unused = warning(
    'invalid-config',
    `The base's ${copies.base?.name} is invalid, so this plan is made without it.`,
  )
  return { ...values, findings: [...(head?.errors ?? []), ...(isBaseInvalid ? [unused] : [])] }
}

/** What a change may set for its own plan. Its `path` adds clusters, and leaves none out. */
function hidingNothing(head: Config, revisions: Revisions, sources: string[]): Config {
  const discovered = (): string[] => findClusters(revisions, [], sources).clusters.map(({ path }) => path)
  return {
    path: head.path?.length ? [...new Set([...head.path, ...discovered()])] : undefined,
    all: head.all,
    target: head.target === 'cluster' ? undefined : head.target,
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

/** The base may list a cluster that an old branch lacks, or one that is gone and that this change strikes out. */
function withoutAbsentPaths(base: Config, { trees }: Revisions): Config {
  const exists = (path: string): boolean => Object.values(trees).some((tree) => tree.hasDirectory(joinInside(path)))
  return { ...base, path: base.path?.filter(exists) }
}

function keysThatDiffer(used: Config, proposed: Config): string[] {
  const keys = Object.keys({ ...used, ...proposed }) as (keyof Config)[]
  return keys.filter((key) => key !== '$schema' && !isDeepStrictEqual(used[key], proposed[key]))
}

/** A flag replaces a key, except that `var` and `source` merge by name. */
function underFlags({ given, spell }: Flags, config: Config): Options {
  const typed = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined))
  const own = parsePlanOptions({ given, spell })
  const assignments = (map: object = {}): string[] => Object.entries(map).map(([name, value]) => `${name}=${value}`)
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

async function readIgnoreRules(options: Options, config: Config, comparison: Comparison): Promise<Read<Json[]>> {
  if (options.ignore !== undefined)
    return read(await locateNamed(options.ignore, 'ignore file', comparison), parseIgnoreFile)
  return { base: config.ignore as Json[] | undefined, head: undefined, findings: [] }
}

export async function resolveConfiguration(
  flags: Flags,
  copies: Copies,
  comparison: Comparison,
): Promise<Configuration> {
  const { revisions, baseTip } = comparison
  const {
    base,
    head,
    findings: configFindings,
  } = await read(copies, (copy, side) => parseConfig(copy, side === 'head' ? revisions.trees.head : undefined))
  const written = base ?? head ?? {}
  const mayBeOutdated = copies.isChanged || baseTip !== revisions.commits.base
  const ofBase = base && mayBeOutdated ? withoutAbsentPaths(base, revisions) : base
  const config = ofBase ?? hidingNothing(written, revisions, parsePlanOptions(flags).source)

  const options = underFlags(flags, config)
  const ignore = await readIgnoreRules(options, config, comparison)
  const findings = [...configFindings, ...ignore.findings]
  const file = (copies.base ?? copies.head)?.name
  const rules = (config.rules ?? []).map(
    (rule): NumberedRule => ({ ...rule, number: (written.rules ?? []).indexOf(rule) + 1 }),
  )
  const isProposed = copies.isChanged && (head !== undefined || !copies.head)
  const pending = isProposed ? keysThatDiffer(base ?? config, head ?? {}) : []

  const judge = (plan: Plan): Plan => {
    const judged = applyRules(plan, rules, file ?? '')
    const unmatched = copies.head ? rulesForNoCluster(head?.rules ?? [], copies.head.name, plan) : []
    return inStableOrder({
      ...withFindings(judged, [...findings, ...unmatched]),
      config:
        file === undefined
          ? undefined
          : {
              file,
              failOn: config['fail-on'],
              acknowledgeLabel: config['acknowledge-label'],
              pending: pending.length > 0 ? pending : undefined,
            },
    })
  }
  return {
    options: { ...options, ignoreRules: ignore.base ?? [], notDeployed: config['not-deployed'] ?? [] },
    findings,
    judge,
  }
}

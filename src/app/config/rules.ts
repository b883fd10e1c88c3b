import { joinInside } from '../../files/tree.ts'
import { compileGlob } from '../../lib/glob.ts'
import { matchesAnyPath } from '../../lib/path-globs.ts'
import { type Finding, type Level, warning } from '../../plan/finding.ts'
import type { Change, Place, Plan, Problem } from '../../plan/plan.ts'
import { isNewWarning, isOwn } from '../../plan/verdict.ts'
import { toProblems } from '../../secrets/own-errors.ts'
import type { Rule } from './schema.ts'

/** The number counts from 1, in the order of the file. */
export type NumberedRule = Rule & { number: number }

type Lists = Pick<Plan, Level>

const LISTS = { error: 'errors', warning: 'warnings' } as const

function matchesCluster(pattern: string, cluster: string): boolean {
  return joinInside(pattern) === '' ? cluster === '.' : matchesAnyPath([pattern])(cluster)
}

function matchesPlace(rule: Rule, { cluster, id, release }: Place): boolean {
  const [kind, ...names] = (id ?? (release && `HelmRelease/${release}`))?.split('/') ?? []
  // A rule's `namespace` also matches the Namespace of that name, and so guards against its
  // deletion.
  const namespace = names.length > 1 || kind === 'Namespace' ? names[0] : undefined
  const matches = (pattern: string | undefined, text: string | undefined): boolean =>
    pattern === undefined ||
    (text !== undefined && compileGlob(pattern.toLowerCase())(text.toLowerCase()))
  const isInCluster =
    rule.cluster === undefined || (cluster !== undefined && matchesCluster(rule.cluster, cluster))
  return isInCluster && matches(rule.kind, kind) && matches(rule.namespace, namespace)
}

function matchesProblem(rule: Rule, problem: Problem): boolean {
  if (rule.risk || rule.action || !matchesPlace(rule, problem)) return false
  // What is not this change's doing fails it only under a rule that asks for that by its code.
  return rule.code ? rule.code === problem.code : rule.level !== 'error' || isNewWarning(problem)
}

function matchesChange(rule: Rule, change: Change): boolean {
  const hasRisk = rule.risk === undefined || change.risks.includes(rule.risk)
  return (
    !rule.code &&
    hasRisk &&
    (rule.action ?? change.action) === change.action &&
    matchesPlace(rule, change)
  )
}

function conditionsOf({ number: _number, level: _level, ...conditions }: NumberedRule): string {
  return Object.entries(conditions)
    .map(([key, value]) => `${key}=${value}`)
    .join(' ')
}

function problemFor(change: Change, rule: NumberedRule, level: Level, file: string): Problem[] {
  const { cluster, kustomization, release, destination, id, action, fields } = change
  const source = fields.find((field) => field.source)?.source ?? change.removedAt ?? change.source
  const isError = level === 'errors'
  const message = `This object is ${action}, and ${file} ${isError ? 'forbids' : 'warns of'} changes with ${conditionsOf(rule)}.`
  const remedy = isError ? 'Undo it, or merge a change to that rule first.' : undefined
  const place = { cluster, kustomization, release, destination, id, source }
  return toProblems([{ level, code: 'rule-matched', message, remedy, ...place }])[level]
}

/**
 * Gives each warning, unchecked item and change the level of the last rule that matches it. Errors
 * stay errors.
 */
export function applyRules(plan: Plan, rules: readonly NumberedRule[], file: string): Plan {
  if (rules.length === 0) return plan
  const lists: Lists = { errors: [...plan.errors], warnings: [], unchecked: [] }
  let hidden = 0
  for (const list of ['warnings', 'unchecked'] as const) {
    for (const problem of plan[list]) {
      const rule = rules.findLast((candidate) => matchesProblem(candidate, problem))
      if (!rule || (rule.level === 'warning' && list === 'warnings')) lists[list].push(problem)
      else if (rule.level === 'off') hidden++
      else {
        const message = `${problem.message} A rule in ${file} makes this ${rule.level === 'error' ? 'an error' : 'a warning'}.`
        lists[LISTS[rule.level]].push({ ...problem, message, rule: rule.number })
      }
    }
  }
  // A generated object that gives way to its successor is not deleted in any sense that a rule
  // means.
  for (const change of plan.changes.filter(
    (each) => isOwn(each) && each.replacedBy === undefined,
  )) {
    const rule = rules.findLast((candidate) => matchesChange(candidate, change))
    if (!rule || rule.level === 'off') continue
    const problems = problemFor(change, rule, LISTS[rule.level], file)
    lists[LISTS[rule.level]].push(...problems.map((problem) => ({ ...problem, rule: rule.number })))
  }
  return { ...plan, ...lists, stats: { ...plan.stats, hiddenFindings: hidden || undefined } }
}

/** A rule for a cluster that is misspelt would guard nothing, and nobody would notice. */
export function rulesForNoCluster(
  rules: readonly Rule[],
  file: string,
  { clusters }: Plan,
): Finding[] {
  return rules.flatMap(({ cluster }, index) => {
    if (cluster === undefined || clusters.some(({ path }) => matchesCluster(cluster, path)))
      return []
    const remedy = `Give the cluster's path, such as ${clusters[0]?.path ?? 'clusters/prod'}.`
    const message = `Rule ${index + 1} of ${file} is for the cluster ${cluster}, and there is none of that name.`
    return [warning('invalid-config', message, { remedy, source: { file } })]
  })
}

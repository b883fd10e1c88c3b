/**
 * Codes are part of the JSON format: add new ones, never rename. docs/guide/troubleshooting.md
 * explains each.
 */
export const PROBLEM_CODES = [
  'base-build-failed',
  'behind',
  'broken-embedded-text',
  'build-failed',
  'chart-not-deployed',
  'cluster-not-planned',
  'cluster-removed',
  'cluster-unmatched',
  'cluster-unreachable',
  'contents-deleted',
  'dangling-reference',
  'deadlock',
  'deletion-refused',
  'dependency-cycle',
  'double-owner',
  'dropped-field',
  'dry-run-rejected',
  'existing-fault',
  'exported-object',
  'fatal',
  'fetch-failed',
  'fetch-refused',
  'fleet-unknown',
  'fleet-unreadable',
  'forbidden',
  'force-would-delete',
  'held-up',
  'helm-failed',
  'helm-uninstall',
  'helm-version',
  'ignored-field-dropped',
  'image-not-found',
  'immutable-field',
  'invalid-config',
  'invalid-label',
  'invalid-manifest',
  'invalid-yaml',
  'kubectl-fallback',
  'likely-immutable',
  'limit-exceeded',
  'marker-not-applied',
  'missing-namespace',
  'missing-reference',
  'nearest-version',
  'nmanifest-failed',
  'no-effect',
  'no-entry-point',
  'not-ready',
  'not-validated',
  'not-watched',
  'object-moved',
  'offline',
  'ordering-hazard',
  'outside-source',
  'overwritten-by-automation',
  'patch-matches-nothing',
  'path-not-found',
  'plan-mismatch',
  'pods-refused',
  'provider-unknown',
  'random-values',
  'remote-cluster',
  'resource-set',
  'resource-set-failed',
  'resumed',
  'root-source-changed',
  'rule-matched',
  'secret-unencrypted',
  'selects-nothing',
  'server-warning',
  'sops-edited-by-hand',
  'sops-without-decryption',
  'source-invalid',
  'source-unknown',
  'stale-digest',
  'substitution-failed',
  'suspect-variable',
  'suspended-in-cluster',
  'undeclared-namespace',
  'unknown-api',
  'unknown-field',
  'unknown-import',
  'unknown-kind',
  'unknown-reference',
  'unknown-value',
  'unread-file',
  'unsupported',
  'unused-value',
  'unused-variable',
  'values-collision',
  'version-not-found',
  'version-not-served',
  'wrong-head',
] as const

export type ProblemCode = (typeof PROBLEM_CODES)[number]

export const RISKS = [
  'data-loss',
  'recreate',
  'restart',
  'wider-rbac',
  'public-exposure',
  'scale-to-zero',
  'privileges',
] as const
export type Risk = (typeof RISKS)[number]

export const UNTOUCHED_REASONS = [
  'prune-disabled',
  'prune-off',
  'orphaned',
  'suspended',
  'reconcile-disabled',
  'ssa-ignore',
  'if-not-present',
  'ignored',
  'other-owner',
  'helm-keep',
  'helm-crd-policy',
  'helm-hook',
] as const
export type UntouchedReason = (typeof UNTOUCHED_REASONS)[number]

export const TARGETS = ['git', 'cluster', 'sandbox', 'kind'] as const
export type TargetName = (typeof TARGETS)[number]

export const FATES = ['planned', 'no-effect', 'unread', 'unknown'] as const
export type Fate = (typeof FATES)[number]

/** The first that holds is the plan's. */
export const VERDICTS = ['error', 'destructive', 'incomplete', 'none', 'routine', 'review'] as const
export type Verdict = (typeof VERDICTS)[number]

export const VERIFICATION_STATES = ['applied', 'held', 'pending', 'failed', 'differs'] as const
export type VerificationState = (typeof VERIFICATION_STATES)[number]

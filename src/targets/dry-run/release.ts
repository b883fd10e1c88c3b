import type { Declared } from '../../fleet/state.ts'
import type { Difference } from '../../manifest/field-diff.ts'
import { overlaps, valueAtPath } from '../../manifest/field-path.ts'
import { entriesOf, isMap, type Json } from '../../manifest/json.ts'
import { isBuiltInGroup } from '../../manifest/kinds.ts'
import { groupOf, type KubeObject } from '../../manifest/object.ts'
import type { Vault } from '../../secrets/vault.ts'
import { judgeByGit } from '../git.ts'
import { type ApplyResult, isMadeAnew, isRefused, type ObjectPair } from '../target.ts'
import type { DryRunServer } from './attempt.ts'

/** The server drops the nulls of a custom resource, unless they come by server-side apply. */
function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls)
  if (!isMap(value)) return value
  const entries = entriesOf(value).filter(([, item]) => item !== null)
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item)]))
}

/** The pair as its controller sends it this time. */
export function asSent(objects: ObjectPair): ObjectPair {
  const { base, head } = objects
  const sending = head.applier.result?.sending
  if (!sending) return objects
  const sent = (declared: Declared): Declared => {
    const object = sending.asSent({ ...declared.applied, object: declared.object })
    const dropsNulls =
      sending.rules.appliesClientSide && !isBuiltInGroup(groupOf(object.apiVersion))
    return { ...declared, object: dropsNulls ? (withoutNulls(object) as KubeObject) : object }
  }
  const { policy } = head.applier
  const apply = { ...policy.apply, ...sending.rules }
  const applier = { ...head.applier, policy: { ...policy, trigger: sending.trigger, apply } }
  return { ...objects, base: base && sent(base), head: { ...sent(head), applier } }
}

const isNoiseIn =
  ({ applier, object }: Declared) =>
  (field: Difference): boolean =>
    applier.policy.apply.isNoise?.(field, object) ?? false

/** A release that helm itself installed lacks these. */
const isOwnerLabel = ({ path }: Pick<Difference, 'path'>, { applier }: Declared): boolean =>
  Object.hasOwn(applier.policy.apply.ownerLabels, String(path.at(-1)))

/**
 * What a release reverts in the cluster. A hidden field was rendered from a stand-in, so it only
 * seems to differ.
 */
function withRevertedEdits(
  byGit: ApplyResult,
  live: ApplyResult,
  head: Declared,
  vault: Vault,
): ApplyResult {
  const edited = byGit.fields ?? []
  if (live.action === 'created')
    return { action: 'created', cause: edited.every(isNoiseIn(head)) ? 'existing-drift' : 'change' }
  const reverted = (live.fields ?? []).filter(
    ({ cause, path }) =>
      cause === 'existing-drift' &&
      !isOwnerLabel({ path }, head) &&
      !edited.some((field) => overlaps(field.path, path)) &&
      !vault.hasTokens(valueAtPath(head.object, path) ?? null),
  )
  if (reverted.length === 0) return byGit
  return {
    action: 'drifted',
    cause: byGit.cause ?? 'existing-drift',
    fields: [...edited, ...reverted],
  }
}

/**
 * A default that the chart now spells out, or a quantity in other units, changes nothing on the
 * server.
 */
function withoutSpelling(byGit: ApplyResult, server: ApplyResult, sent: ObjectPair): ApplyResult {
  const { head } = sent
  const isNoise = isNoiseIn(head)
  const isExact =
    !head.applier.policy.apply.removesFormerFields && !isMadeAnew(sent) && !server.findings?.length
  const isUnchanged =
    server.action !== 'created' &&
    (server.fields ?? []).every((field) => isNoise(field) || isOwnerLabel(field, head))
  if (!byGit.fields || !isExact || !isUnchanged || server.untouched) return byGit
  // A dry-run does not show that a field of another manager is removed or emptied, and it compares
  // no other metadata.
  const mayBeUnseen = ({ path, before, after }: Difference): boolean =>
    path[0] === 'metadata' ||
    path[0] === 'apiVersion' ||
    (before !== undefined && (!after || typeof before === 'object'))
  const fields = byGit.fields.filter((field) => isNoise(field) || mayBeUnseen(field))
  return fields.length > 0 ? { ...byGit, fields } : {}
}

const marksAnotherOwner = ({ path }: Difference): boolean =>
  String(path.at(-1)).startsWith('meta.helm.sh/')

/**
 * A release applies the difference between its two renderings, so the server's main part is to
 * refuse that or not.
 */
export async function dryRunOfRelease(
  { isSeeded, vault }: DryRunServer,
  objects: ObjectPair,
  ask: (sent: ObjectPair) => Promise<ApplyResult>,
): Promise<ApplyResult> {
  const { base, head } = objects
  const { hook, refusalToAdopt, revertsEdits } = head.applied
  const sent = asSent(objects)
  const byGit = judgeByGit(objects)
  const isInManifest =
    !hook &&
    head.applier.policy.prune.whyKept(head.applied, 'removed', undefined) !== 'helm-crd-policy'
  const reverts =
    base &&
    !isSeeded &&
    (revertsEdits || (sent.head.applier.policy.trigger === 'interval' && isInManifest))
  if (!byGit.action && (byGit.untouched || !reverts)) return byGit

  const verdict = await ask(sent)
  const isUnedited = base !== undefined && (byGit.fields ?? []).every(isNoiseIn(head))
  const findings = verdict.findings
    ?.filter(({ code }) => !isMadeAnew(objects) || code !== 'immutable-field')
    .filter(({ level }) => !isUnedited || level === 'errors')
  if (isRefused({ findings })) return { findings }
  // Only the cluster knows whether a new object is already there and taken over.
  const isAdopted =
    !base && !hook && !isSeeded && verdict.action !== 'created' && !isRefused(verdict)
  if (isAdopted)
    return refusalToAdopt && verdict.fields?.some(marksAnotherOwner)
      ? { findings: [refusalToAdopt] }
      : { ...verdict, findings }
  const changed = hook ? byGit : withoutSpelling(byGit, verdict, sent)
  return { ...(reverts ? withRevertedEdits(changed, verdict, head, vault) : changed), findings }
}

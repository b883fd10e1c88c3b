import { formatPath, toFieldPath } from '../../manifest/field-path.ts'
import { namespaceOf } from '../../manifest/object.ts'
import { errorFinding, uncheckedFinding, warning } from '../../plan/finding.ts'
import { judgeByGit } from '../git.ts'
import type { ApplyResult, ObjectFinding, ObjectPair, Owner } from '../target.ts'
import { Attempt, type DryRunServer } from './attempt.ts'
import { notValidated, TRY_THE_SANDBOX, throughGit, withCaveat, withFinding } from './caveats.ts'
import { realText } from './payload.ts'
import { interpretRefusal, LACKS_PERMISSION, unvalidated } from './refusals.ts'
import { dryRunOfRelease } from './release.ts'
import type { DryRunResult } from './send.ts'
import { messageOfAnswer } from './status-causes.ts'
import type { LiveVariables } from './variables.ts'

const PASS_A_VALUE = 'Pass a non-secret value with --var'

function ofUnknownKind(
  { pending, isOwnCluster, isSeeded }: DryRunServer,
  objects: ObjectPair,
  servesKind: boolean,
): ApplyResult {
  const { object } = objects.head
  const type = `${object.kind} in ${object.apiVersion}`
  const byGit = judgeByGit(objects)
  if (byGit.untouched) return byGit
  if (!isSeeded && pending.defines(object)) {
    const verdict: ApplyResult = servesKind
      ? byGit
      : { action: 'created', cause: byGit.action ? 'change' : 'existing-drift' }
    return withCaveat(
      verdict,
      notValidated('its definition is not in the cluster yet', TRY_THE_SANDBOX),
    )
  }
  if (!isOwnCluster || pending.mayDefine(object)) {
    const because = `the cluster does not know ${type}`
    const caveat = throughGit(because, 'Install its definition', 'unknown-kind')
    return withCaveat(byGit, caveat)
  }
  const finding = errorFinding('unknown-kind', `The cluster does not know ${type}.`, {
    remedy: 'Check apiVersion and kind, or add the definition.',
  })
  return { findings: [{ ...finding, path: ['apiVersion'] }] }
}

/** The user that an applier's controller impersonates. */
export function userOf({ object, policy }: Pick<Owner, 'object' | 'policy'>): string | undefined {
  return (
    policy.apply.serviceAccount &&
    `system:serviceaccount:${namespaceOf(object)}:${policy.apply.serviceAccount}`
  )
}

/** Tries as the applier's service account, where that is allowed and tells the truth. */
async function submitAsFlux(
  attempt: Attempt,
): Promise<{ outcome: DryRunResult; caveat?: ObjectFinding }> {
  const { applier } = attempt.objects.head
  const account = applier.policy.apply.serviceAccount
  const { isOwnCluster, isSeeded, knowsGrantsFor } = attempt.server
  attempt.as = isOwnCluster || knowsGrantsFor?.(attempt.objects.head) ? userOf(applier) : undefined
  const outcome = await attempt.submit()
  if (isSeeded) {
    // A seeded server lacks most roles, and only an administrator may bind a missing role.
    const lacksRole = attempt.as && outcome.type === 'refused' && outcome.answer.status === 404
    if (!lacksRole) return { outcome }
    attempt.as = undefined
    return { outcome: await attempt.submit() }
  }
  const refusal =
    attempt.as && outcome.type === 'refused' && outcome.answer.status === 403
      ? messageOfAnswer(outcome.answer)
      : ''
  const mayNotImpersonate = refusal.includes('cannot impersonate')
  if (
    !mayNotImpersonate &&
    !(
      LACKS_PERMISSION.test(refusal) &&
      attempt.server.pending.grantsTo({ ...applier, pair: attempt.objects.pair })
    )
  )
    return { outcome }
  const reason = mayNotImpersonate
    ? 'it may not be impersonated. Grant impersonate to check them'
    : 'this change edits permissions. Check them after the merge'
  const finding = uncheckedFinding(
    'not-validated',
    `The permissions of the service account ${account} were not checked, because ${reason}.`,
  )
  attempt.as = undefined
  return { outcome: await attempt.submit(), caveat: finding }
}

async function interpret(attempt: Attempt, outcome: DryRunResult): Promise<ApplyResult> {
  const { pending, isSeeded } = attempt.server
  if (outcome.type === 'refused') return interpretRefusal(attempt, outcome)
  if (outcome.type === 'inconclusive')
    return unvalidated(
      attempt,
      'the server takes no stand-in for a secret or unknown value in it',
      PASS_A_VALUE,
    )
  const warnings = await attempt.warnings(outcome.warnings)
  const verdict = warnings.reduce(withFinding, await attempt.accepted(outcome.result))
  // The server has judged it by the old definition.
  const isRedefined = !isSeeded && pending.redefines(attempt.objects.head.object)
  return isRedefined
    ? withFinding(verdict, notValidated('its definition changes', TRY_THE_SANDBOX))
    : verdict
}

/** The controller's steps for one object: policies, dry-run, comparison. */
async function apply(attempt: Attempt): Promise<ApplyResult> {
  const { objects, live, payload } = attempt
  const { object } = objects.head
  const byGit = judgeByGit(objects)
  const skipped = attempt.policy.apply.whySkipped(
    objects.head.applied,
    live,
    !attempt.server.isSeeded,
  )
  if (skipped) return byGit.action || byGit.untouched ? { untouched: skipped } : {}
  if (payload.hasUnknownKeys && live && !attempt.server.isSeeded)
    return withCaveat(
      byGit,
      throughGit('one of its keys holds an unknown variable', PASS_A_VALUE, 'unknown-value'),
    )
  const { outcome, caveat } = await submitAsFlux(attempt)
  const verdict = await interpret(attempt, outcome)
  const dropped = payload.dropped.map((pointer): ObjectFinding => {
    const path = toFieldPath(object, pointer)
    const message = `${formatPath(path)} is not a field of ${object.kind}, and Flux drops it silently.`
    return {
      ...warning('dropped-field', message, { remedy: 'Check its spelling and indentation.' }),
      path,
    }
  })
  return dropped.reduce(withFinding, caveat ? withCaveat(verdict, caveat) : verdict)
}

async function askServer(
  server: DryRunServer,
  objects: ObjectPair,
  variables: LiveVariables,
): Promise<ApplyResult> {
  const { api, vault, isSeeded } = server
  const { base, head } = objects
  const { object } = head
  const byGit = (finding: ObjectFinding): ApplyResult => withCaveat(judgeByGit(objects), finding)
  const resource = await api.resource(object.apiVersion, object.kind)
  if (!resource)
    return ofUnknownKind(
      server,
      objects,
      base !== undefined && (await api.resource(base.object.apiVersion, object.kind)) !== undefined,
    )
  if (resource.namespaced && !namespaceOf(object)) {
    const remedy = head.applier.policy.advice.missingNamespaceRemedy
    if (!remedy) return byGit(throughGit('it names no namespace', 'Set one in the overlay'))
    const message = 'It has no namespace, and Flux does not fall back to default.'
    return { findings: [errorFinding('missing-namespace', message, { remedy })] }
  }
  const real = (text: string): string | undefined =>
    realText(text, vault, ({ template }) =>
      base && template ? variables.resolve(template) : undefined,
    ) ?? (isSeeded ? text : undefined)
  const [name, namespace] = [real(object.metadata.name), real(namespaceOf(object) ?? '')]
  if (name === undefined || namespace === undefined)
    return byGit(
      throughGit('its name holds a secret or unknown variable', PASS_A_VALUE, 'unknown-value'),
    )
  const live = await server.read(resource, namespace, name)
  return live === 'forbidden'
    ? byGit(throughGit('the identity may not read it', 'Grant get to compare it with the cluster'))
    : apply(new Attempt(server, objects, resource, live, variables))
}

/**
 * What a server says that applying one object would do. Where it cannot say, Git's verdict stands,
 * marked as such.
 */
export function dryRun(
  server: DryRunServer,
  objects: ObjectPair,
  variables: LiveVariables,
): Promise<ApplyResult> {
  const ask = (sent: ObjectPair): Promise<ApplyResult> => askServer(server, sent, variables)
  return objects.head.applier.policy.trigger === 'interval'
    ? ask(objects)
    : dryRunOfRelease(server, objects, ask)
}

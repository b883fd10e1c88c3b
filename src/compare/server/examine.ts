import { namespaceOf } from '../../manifest/object.ts'
import { failed } from '../../plan/failure.ts'
import { judgeByGit } from '../git-target.ts'
import type { Candidate, Verdict } from '../target.ts'
import { Examination, type Examiner, noting, notValidated } from './examination.ts'
import { type ResolveLive, realText } from './payload.ts'

function ofUnknownKind(
  { expectations, isScratch, isThrowaway }: Examiner,
  candidate: Candidate,
  servesKind: boolean,
): Verdict {
  const { object } = candidate.head
  const type = `${object.kind} in ${object.apiVersion}`
  const byGit = judgeByGit(candidate)
  if (byGit.untouched) return byGit
  if (!isThrowaway && expectations.defines(object)) {
    const verdict: Verdict = servesKind
      ? byGit
      : { action: 'created', cause: byGit.action ? 'change' : 'existing-drift' }
    return noting(
      verdict,
      notValidated(
        'It was not validated, because its definition is not in the cluster yet. The sandbox target can validate it.',
      ),
    )
  }
  // Where Git holds the definition, a throwaway cluster knows every version that there is.
  if ((isScratch && !(isThrowaway && expectations.knowsKindOf(object))) || expectations.hasUnreadParts) {
    const remedy = isThrowaway
      ? 'Pass its definition with --crds, or choose another --kubernetes-version'
      : 'Install its definition'
    return noting(
      byGit,
      notValidated(
        `It was compared through Git, because the cluster does not know ${type}. ${remedy}.`,
        'unknown-kind',
      ),
    )
  }
  return {
    remarks: [
      {
        finding: failed(
          'unknown-kind',
          `The cluster does not know ${type}. Check apiVersion and kind, or add the definition.`,
        ).finding,
        path: ['apiVersion'],
      },
    ],
  }
}

/** What a server says that applying one object would do. Where it cannot say, Git's verdict stands, marked as such. */
export async function examine(examiner: Examiner, candidate: Candidate, resolveLive: ResolveLive): Promise<Verdict> {
  const { api, vault, isThrowaway } = examiner
  const { base, head } = candidate
  const { object } = head
  const resource = await api.resource(object.apiVersion, object.kind)
  if (!resource)
    return ofUnknownKind(
      examiner,
      candidate,
      base !== undefined && (await api.resource(base.object.apiVersion, object.kind)) !== undefined,
    )
  if (resource.namespaced && !namespaceOf(object)) {
    if (!head.unit.isFlux)
      return noting(
        judgeByGit(candidate),
        notValidated('It was compared through Git, because it names no namespace. Set one in the overlay.'),
      )
    const message =
      'It has no namespace, and Flux does not fall back to default. Set metadata.namespace, or spec.targetNamespace on the Kustomization.'
    return { remarks: [{ finding: failed('missing-namespace', message).finding }] }
  }
  const [name, namespace] = [object.metadata.name, namespaceOf(object) ?? ''].map(
    (text) =>
      realText(text, vault, ({ template }) => (base && template ? resolveLive(template) : undefined)) ??
      (isThrowaway ? text : undefined),
  )
  if (name === undefined || namespace === undefined) {
    return noting(
      judgeByGit(candidate),
      notValidated(
        'It was compared through Git, because its name holds a secret or unknown variable. Pass a non-secret one with --var.',
        'unknown-value',
      ),
    )
  }
  const live = await api.get(resource, namespace, name)
  if (live === 'forbidden')
    return noting(
      judgeByGit(candidate),
      notValidated(
        'It was compared through Git, because the identity may not read it. Grant get to compare it with the cluster.',
      ),
    )
  return new Examination(examiner, candidate, resource, live, resolveLive).verdict()
}

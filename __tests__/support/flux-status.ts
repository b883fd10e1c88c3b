// Writes the status that Flux's controllers would.

const RESOURCES = {
  Kustomization: 'kustomizations.kustomize.toolkit.fluxcd.io',
  HelmRelease: 'helmreleases.helm.toolkit.fluxcd.io',
}

export const revisionOf = (commit) => `main@sha1:${commit}`

/** `id` is `Kind/namespace/name`. Without a `reason` the object is ready. */
export async function setStatus(server, id, { reason, message = '', stalled, ...fields }) {
  const [kind, namespace, name] = id.split('/')
  const named = [RESOURCES[kind] ?? kind, name, `--namespace=${namespace}`]
  const generation = await server.kubectl('get', ...named, '-o=jsonpath={.metadata.generation}')
  const condition = (type, status) => ({
    type,
    status,
    reason: reason ?? 'Succeeded',
    message,
    observedGeneration: Number(generation),
    lastTransitionTime: new Date().toISOString(),
  })
  const conditions = [
    condition('Ready', reason ? 'False' : 'True'),
    ...(stalled ? [condition('Stalled', 'True')] : []),
  ]
  const patch = JSON.stringify({ status: { conditions, ...fields } })
  await server.kubectl('patch', ...named, '--subresource=status', '--type=merge', '-p', patch)
}

/** A Kustomization of flux-system that has applied a commit, or has failed at it. */
export function answer(server, name, commit, failure) {
  const revision = revisionOf(commit)
  return setStatus(server, `Kustomization/flux-system/${name}`, {
    lastAttemptedRevision: revision,
    ...(failure ?? { lastAppliedRevision: revision }),
  })
}

export function suspend(server, id) {
  const [kind, namespace, name] = id.split('/')
  const named = [RESOURCES[kind] ?? kind, name, `--namespace=${namespace}`]
  const patch = '{"spec":{"suspend":true}}'
  return server.kubectl('patch', ...named, '--type=merge', '--field-manager=flux', '-p', patch)
}

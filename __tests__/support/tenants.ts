// A tenant's repository, and the fleet that applies it.
import { planInProcess } from './in-process.ts'
import { bootstrap, configMap, namespace, object, yaml } from './manifests.ts'
import { pullRequest, Repository } from './repository.ts'

export const TENANT_URL = 'https://git.example.invalid/acme/harbor'

export const claim = (name) =>
  object('v1', 'PersistentVolumeClaim', name, {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  })

export const tenantSource = (spec = {}, kind = 'GitRepository', rest = {}) =>
  object('source.toolkit.fluxcd.io/v1', kind, 'wharf/harbor', {
    spec: { interval: '1m', url: TENANT_URL, ref: { branch: 'main' }, ...spec },
    ...rest,
  })

export const tenantKustomization = (spec = {}, rest = {}) =>
  object('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'wharf/harbor', {
    spec: {
      interval: '10m',
      path: './deploy',
      prune: true,
      targetNamespace: 'wharf',
      sourceRef: { kind: 'GitRepository', name: 'harbor' },
      ...spec,
    },
    ...rest,
  })

/** One cluster of a fleet. By default it applies the tenant's `deploy` from the branch main. */
export const clusterOf = (name, objects = [tenantSource(), tenantKustomization()]) => ({
  ...bootstrap(`clusters/${name}`),
  [`clusters/${name}/harbor.yaml`]: yaml(namespace('wharf'), ...objects),
})

export const tides = (data) => ({ 'deploy/tides.yaml': yaml(configMap('tides', data)) })

export async function repositoryWith(files, origin) {
  const repository = new Repository()
  await repository.git('init', '--quiet')
  if (origin) await repository.git('remote', 'add', 'origin', origin)
  await repository.commit(files)
  return repository
}

export async function changeIn(origin, base, head) {
  const repository = await pullRequest(base, head)
  await repository.git('remote', 'add', 'origin', origin)
  return repository
}

/** A tenant's pull request. By default it edits one ConfigMap. */
export const tenantChange = (base = tides({ high: 'dawn' }), head = tides({ high: 'dusk' })) =>
  changeIn(TENANT_URL, base, head)

export const plan = ({ directory }, ...args) =>
  planInProcess(directory, ['--validate=off', ...args])

export const planThrough = async (fleetFiles, tenant, ...args) =>
  plan(tenant, `--fleet=${(await repositoryWith(fleetFiles)).directory}`, ...args)

/** Each change with its cluster, and whether it waits for a release. */
export const changesByCluster = ({ changes }) =>
  changes.map(
    ({ cluster, action, id, later }) => `${cluster}: ${action} ${id}${later ? ' later' : ''}`,
  )

export const refsByCluster = ({ clusters }) =>
  clusters.map(
    ({ path, follows, reached }) => `${path}: ${follows}${reached === false ? ' unreached' : ''}`,
  )

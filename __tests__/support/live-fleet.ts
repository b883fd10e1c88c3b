import { bootstrap, declare, kustomization, namespace, yaml } from './manifests.ts'
import { pullRequest } from './repository.ts'

let count = 0

/**
 * A cluster in step with a repository's base, in a namespace and a Kustomization of its own so that
 * tests can share a server. `base`, `head` and `live` make objects from the namespace's name.
 */
export async function liveFleet(
  server,
  {
    base,
    head,
    live = base,
    spec = () => ({}),
    declared = () => [],
    baseFiles = {},
    headFiles = () => ({}),
  },
) {
  const name = `case${++count}`
  const root = [
    namespace(name),
    kustomization(name, { path: './apps', ...spec(name) }),
    ...declared(name),
  ]
  const file = (objects) => ({
    'apps/all.yaml':
      objects.map((each) => (typeof each === 'string' ? each : yaml(each))).join('---\n') ||
      '# none\n',
  })
  const repository = await pullRequest(
    { ...bootstrap(), ...declare(...root), ...baseFiles, ...file(await base(name)) },
    { ...(head && file(await head(name))), ...headFiles(name, root) },
  )
  await server.reconcile('flux-system', [...Object.values(bootstrap()), ...root])
  await server.reconcile(name, await live(name))
  const plan = async (...args) => {
    const found = await repository.plan(
      ...(args.includes('--kubeconfig') ? [] : ['--kubeconfig', server.kubeconfig()]),
      ...args,
    )
    return JSON.parse(JSON.stringify(found).replaceAll(name, 'ns'))
  }
  return { name, repository, plan }
}

import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { findBinary } from '../programs/find.ts'
import { nearestVersion } from '../programs/kubernetes-versions.ts'
import { KIND_NODE_VERSIONS } from '../programs/pins.ts'
import { onExit, recordLeftover } from '../system/cleanup.ts'
import { ClusterError } from '../system/errors.ts'
import { inherited, lastLine, run } from '../system/process.ts'
import { temporaryDirectory } from '../system/temp-dirs.ts'
import type { ApiClient } from './client.ts'
import { Kubeconfig } from './kubeconfig.ts'
import { KIND_VARIABLES, remove } from './leftovers.ts'
import { ThrowawayApi, type ThrowawayOptions, versionFindings } from './throwaway.ts'

const READY_SECONDS = 120

// No controller that makes Pods runs; the volume binder is one, through its recycler.
// The patch has no apiVersion, so that kind converts it for whichever kubeadm the node has.
const CONFIG = `kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking: {disableDefaultCNI: true, kubeProxyMode: none}
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    controllerManager:
      extraArgs:
        controllers: "*,bootstrapsigner,tokencleaner,-deployment,-replicaset,-replicationcontroller,-statefulset,-daemonset,-job,-cronjob,-horizontalpodautoscaling,-persistentvolume-binder"
`

const RBAC = '/apis/rbac.authorization.k8s.io/v1'

// kind installs CoreDNS and a default StorageClass. A repository's own would be taken for edits of
// these.
const ADD_ONS = [
  '/apis/apps/v1/namespaces/kube-system/deployments/coredns',
  '/api/v1/namespaces/kube-system/services/kube-dns',
  '/api/v1/namespaces/kube-system/configmaps/coredns',
  '/api/v1/namespaces/kube-system/serviceaccounts/coredns',
  `${RBAC}/clusterroles/system:coredns`,
  `${RBAC}/clusterrolebindings/system:coredns`,
  '/apis/storage.k8s.io/v1/storageclasses/standard',
  '/apis/apps/v1/namespaces/local-path-storage/deployments/local-path-provisioner',
  '/api/v1/namespaces/local-path-storage/configmaps/local-path-config',
  '/api/v1/namespaces/local-path-storage/serviceaccounts/local-path-provisioner-service-account',
  `${RBAC}/namespaces/local-path-storage/roles/local-path-provisioner-role`,
  `${RBAC}/namespaces/local-path-storage/rolebindings/local-path-provisioner-bind`,
  `${RBAC}/clusterroles/local-path-provisioner-role`,
  `${RBAC}/clusterrolebindings/local-path-provisioner-bind`,
]

async function removeAddOns(client: ApiClient): Promise<void> {
  const answers = await Promise.all(
    ADD_ONS.map((path) => client.request(path, { method: 'DELETE' })),
  )
  const refused = answers.find(({ status }) => status >= 300 && status !== 404)
  if (refused)
    throw new ClusterError(
      `kind's own add-ons could not be removed (${refused.status}). Run again, or use --target sandbox.`,
    )
}

/**
 * The versions of the node image to try, in turn. Only a pull shows whether one that is not pinned
 * exists.
 */
function nodeVersions(asked: string): string[] {
  const pinned = nearestVersion(asked, KIND_NODE_VERSIONS)
  const minor = asked.split('.', 2).join('.')
  const ofMinor = pinned ? [pinned] : [`${minor}.0`, `${minor}.1`]
  return [...new Set(asked === minor ? ofMinor : [asked, ...ofMinor])]
}

/** Returns the version of the node image, unless it is kind's default. */
async function createCluster(
  kind: string,
  args: string[],
  asked: string | undefined,
): Promise<string | undefined> {
  let stderr = ''
  for (const version of asked ? nodeVersions(asked) : [undefined]) {
    const image = version ? ['--image', `kindest/node:v${version}`] : []
    const created = await run(kind, ['create', 'cluster', ...args, ...image], {
      env: inherited(KIND_VARIABLES),
    })
    if (created.ok) return version
    stderr = created.stderr
    if (!stderr.includes('failed to pull image')) break
  }
  const reason = /^ERROR: (.*)/m.exec(stderr)?.[1] ?? lastLine(stderr)
  const check = reason.includes('failed to pull image')
    ? 'kubernetes-version and the access to Docker Hub'
    : 'that Docker runs'
  throw new ClusterError(
    `kind could not create a cluster: ${reason}. Check ${check}, or use --target sandbox.`,
  )
}

export async function startKind(options: ThrowawayOptions): Promise<ThrowawayApi> {
  const kind = await findBinary('kind', options.offline)
  const directory = temporaryDirectory('kind')
  const [config, kubeconfig] = [join(directory, 'kind.yaml'), join(directory, 'kubeconfig')]
  writeFileSync(config, CONFIG)
  const cluster = { kind, name: `flux-plan-${randomBytes(6).toString('hex')}`, kubeconfig }
  recordLeftover(cluster)
  const cancel = onExit(() => remove(cluster))
  const removeNow = async (): Promise<void> => {
    remove(cluster)
    cancel()
  }
  try {
    const args = ['--name', cluster.name, '--config', config, '--kubeconfig', kubeconfig]
    const version = await createCluster(kind, args, options.kubernetesVersion)
    const access = new Kubeconfig(kubeconfig)
    const client = access.connect(access.current ?? '')
    // Without a network plugin the node never gets Ready, so kind's own --wait is of no use.
    for (
      const deadline = Date.now() + READY_SECONDS * 1000;
      !(await client.isReady());
      await sleep(250)
    ) {
      if (Date.now() > deadline)
        throw new ClusterError(
          `The kind cluster was not ready after ${READY_SECONDS} s. Run again, or use --target sandbox.`,
        )
    }
    await removeAddOns(client)
    return new ThrowawayApi(client, removeNow, versionFindings(options, version))
  } catch (error) {
    await removeNow()
    throw error
  }
}

import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { findBinary } from '../programs/find.ts'
import { onExit, recordLeftover } from '../system/cleanup.ts'
import { inherited, lastLine, run } from '../system/process.ts'
import { temporaryDirectory } from '../system/temp-dirs.ts'
import { ClusterError } from './client.ts'
import { Kubeconfig } from './kubeconfig.ts'
import { KIND_VARIABLES, remove } from './leftovers.ts'
import { ThrowawayApi, type ThrowawayOptions } from './throwaway.ts'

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

export async function startKind({ offline, kubernetesVersion }: ThrowawayOptions): Promise<ThrowawayApi> {
  const kind = await findBinary('kind', offline)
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
    const image = kubernetesVersion
      ? ['--image', `kindest/node:v${kubernetesVersion}${kubernetesVersion.split('.').length === 2 ? '.0' : ''}`]
      : []
    const created = await run(
      kind,
      ['create', 'cluster', '--name', cluster.name, '--config', config, '--kubeconfig', kubeconfig, ...image],
      { env: inherited(KIND_VARIABLES) },
    )
    if (!created.ok)
      throw new ClusterError(
        `kind could not create a cluster: ${/^ERROR: (.*)/m.exec(created.stderr)?.[1] ?? lastLine(created.stderr)}. Check that Docker runs, or use --target sandbox.`,
      )
    const access = new Kubeconfig(kubeconfig)
    const client = access.connect(access.current ?? '')
    // Without a network plugin the node never gets Ready, so kind's own --wait is of no use.
    for (const deadline = Date.now() + READY_SECONDS * 1000; !(await client.isReady()); await sleep(250)) {
      if (Date.now() > deadline)
        throw new ClusterError(
          `The kind cluster was not ready after ${READY_SECONDS} s. Run again, or use --target sandbox.`,
        )
    }
    return new ThrowawayApi(client, removeNow)
  } catch (error) {
    await removeNow()
    throw error
  }
}

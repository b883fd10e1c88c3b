import type { ChildProcess } from 'node:child_process'
import { generateKeyPairSync, randomBytes } from 'node:crypto'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { Agent } from 'node:https'
import { type AddressInfo, createServer } from 'node:net'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { once } from '../lib/memo.ts'
import { send } from '../net/http.ts'
import { findInstalled, nearestServerVersion, releasedBinary } from '../programs/find.ts'
import { recordLeftover } from '../system/cleanup.ts'
import { ClusterError } from '../system/errors.ts'
import { killGroup, lastLine, run, start } from '../system/process.ts'
import { removeDirectory, temporaryDirectory } from '../system/temp-dirs.ts'
import { ApiClient, type Credentials } from './client.ts'
import { ThrowawayApi, type ThrowawayOptions, versionFindings } from './throwaway.ts'

const START_SECONDS = 90
// These would wait for controllers, or would call out to what the repository names.
const DISABLED_ADMISSION =
  'ServiceAccount,PersistentVolumeClaimResize,StorageObjectInUseProtection,MutatingAdmissionWebhook,ValidatingAdmissionWebhook'

const installedServer = once(() => findInstalled('kube-apiserver'))

export const versionOnPath = once(async (): Promise<string | undefined> => {
  const program = await installedServer()
  return (
    program && /v(\d+\.\d+\.\d+)/.exec((await run(program, ['--version'])).stdout.toString())?.[1]
  )
})

async function findServerBinaries({
  offline,
  kubernetesVersion: asked,
}: ThrowawayOptions): Promise<{ apiServer: string; etcd: string; version: string | undefined }> {
  const version = asked && (await nearestServerVersion(asked, await versionOnPath(), offline))
  const installed =
    !version || version === (await versionOnPath()) ? await installedServer() : undefined
  return {
    apiServer: installed ?? (await releasedBinary('kube-apiserver', offline, version)),
    etcd:
      (await findInstalled('etcd')) ??
      (await releasedBinary('etcd', offline, installed ? undefined : version)),
    version,
  }
}

function freePort(): Promise<number> {
  return new Promise((resolve, reject) => {
    const server = createServer().on('error', reject)
    server.listen(0, '127.0.0.1', () => {
      const { port } = server.address() as AddressInfo
      server.close(() => resolve(port))
    })
  })
}

class ServerProcess {
  readonly ended: Promise<void>
  readonly #child: ChildProcess
  #log = ''
  hasEnded = false

  constructor(program: string, args: string[], directory: string) {
    this.#child = start(program, args, { cwd: directory, env: { GOGC: '400' } })
    this.#child.stdout?.resume()
    this.#child.stderr?.on('data', (chunk: Buffer) => {
      this.#log = (this.#log + chunk.toString()).slice(-2000)
    })
    this.ended = new Promise<unknown>((resolve) =>
      this.#child.once('close', resolve).once('error', resolve),
    ).then(() => {
      this.hasEnded = true
    })
  }

  get lastWords(): string {
    return lastLine(this.#log)
  }

  stop(): Promise<void> {
    if (!this.hasEnded) killGroup(this.#child.pid)
    return this.ended
  }
}

async function waitUntilReady(
  url: string,
  directory: string,
  token: string,
  servers: ServerProcess[],
  signal: AbortSignal | undefined,
): Promise<Credentials> {
  const certificate = join(directory, 'apiserver.crt')
  for (const deadline = Date.now() + START_SECONDS * 1000; Date.now() < deadline; await sleep(50)) {
    signal?.throwIfAborted()
    const ended = servers.find((server) => server.hasEnded)
    if (ended)
      throw new ClusterError(
        `The sandbox stopped while starting: ${ended.lastWords}. Check the versions of etcd and kube-apiserver.`,
      )
    if (!existsSync(certificate)) continue
    const credentials = {
      agent: new Agent({ ca: readFileSync(certificate), keepAlive: true }),
      headers: { authorization: `Bearer ${token}` },
    }
    const reply = await send(new URL(`${url}/readyz`), credentials).catch(() => undefined)
    if (reply?.status === 200) return credentials
    credentials.agent.destroy()
  }
  throw new ClusterError(
    `The sandbox was not ready after ${START_SECONDS} s. Check the machine's load, and run again.`,
  )
}

/** A bare kube-apiserver on loopback. With no controllers and no nodes, nothing in it can run. */
export async function startSandbox(
  options: ThrowawayOptions,
  { checksPermissions = true, signal }: { checksPermissions?: boolean; signal?: AbortSignal } = {},
): Promise<ThrowawayApi> {
  const { apiServer, etcd, version } = await findServerBinaries(options)
  signal?.throwIfAborted()
  const directory = temporaryDirectory('sandbox')
  recordLeftover({ serversIn: directory })
  const token = randomBytes(32).toString('hex')
  writeFileSync(join(directory, 'tokens.csv'), `${token},flux-plan,1,system:masters\n`)
  writeFileSync(
    join(directory, 'signing.key'),
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
      type: 'sec1',
      format: 'pem',
    }),
  )
  const port = await freePort()
  // etcd has no credentials, so it listens on sockets in the private folder and not on a port.
  const [clients, peers] = ['unix://etcd:1', 'unix://etcd:2']
  const etcdFlags = {
    'data-dir': join(directory, 'etcd'),
    'listen-client-urls': clients,
    'advertise-client-urls': clients,
    'listen-peer-urls': peers,
  }
  const clusterFlags = {
    'initial-advertise-peer-urls': peers,
    'initial-cluster': `default=${peers}`,
    'heartbeat-interval': 10,
    'election-timeout': 100,
  }
  const apiFlags = {
    'etcd-servers': clients,
    'cert-dir': directory,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': port,
    'endpoint-reconciler-type': 'none',
    'token-auth-file': 'tokens.csv',
    'anonymous-auth': false,
    // Creating the built-in roles makes the start half as long again.
    'authorization-mode': checksPermissions ? 'RBAC' : 'AlwaysAllow',
    'service-account-key-file': 'signing.key',
    'service-account-signing-key-file': 'signing.key',
    'service-account-issuer': 'https://127.0.0.1',
    'service-cluster-ip-range': '10.96.0.0/12',
    'allow-privileged': true,
    'enable-priority-and-fairness': false,
    'disable-admission-plugins': DISABLED_ADMISSION,
  }
  const asArguments = (flags: object): string[] =>
    Object.entries(flags).map(([name, value]) => `--${name}=${value}`)
  const servers = [
    new ServerProcess(etcd, asArguments({ ...etcdFlags, ...clusterFlags }), directory),
    new ServerProcess(apiServer, asArguments(apiFlags), directory),
  ]
  const remove = async (): Promise<void> => {
    await Promise.all(servers.map((server) => server.stop()))
    removeDirectory(directory)
  }
  const url = `https://127.0.0.1:${port}`
  const credentials = await waitUntilReady(url, directory, token, servers, signal).catch(
    (error: unknown) => remove().then(() => Promise.reject(error)),
  )
  return new ThrowawayApi(
    new ApiClient(url, async () => credentials),
    remove,
    versionFindings(options, version),
  )
}

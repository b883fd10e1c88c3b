import { generateKeyPairSync } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseAllDocuments } from 'yaml'
import { namespace, yaml } from './manifests.ts'
import { daemon, eventually, freeHost, newDirectory, output, ROOT, writeTree } from './programs.ts'

export const SERVER_TOOLS = ['kustomize', 'etcd', 'kube-apiserver', 'kubectl', 'openssl']

const GROUP = 'kustomize.toolkit.fluxcd.io'
const USERS = ['admin', 'planner', 'reader', 'limited']

/**
 * A real API server with RBAC, an audit log and Flux's definitions. The test plays the controller.
 */
export class ApiServer {
  directory = newDirectory()

  async start({ withFlux = true } = {}) {
    const [client, peer, api] = [await freeHost(), await freeHost(), await freeHost()]
    const cwd = writeTree(this.directory, {
      'signing.key': generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
        type: 'sec1',
        format: 'pem',
      }),
      'tokens.csv': USERS.map(
        (user) =>
          `${user}-token,${user},${user}${/admin|planner/.test(user) ? ',system:masters' : ''}\n`,
      ).join(''),
      'audit.yaml': yaml({
        apiVersion: 'audit.k8s.io/v1',
        kind: 'Policy',
        omitStages: ['RequestReceived'],
        rules: [{ level: 'Metadata', users: ['planner'] }],
      }),
    })
    await output(
      'openssl',
      'req -x509 -newkey rsa:2048 -nodes -keyout client.key -out client.crt -subj /CN=certified/O=system:masters'.split(
        ' ',
      ),
      { cwd },
    )
    daemon(
      'etcd',
      [
        `--listen-client-urls=http://${client}`,
        `--advertise-client-urls=http://${client}`,
        `--listen-peer-urls=http://${peer}`,
      ],
      { cwd },
    )
    const flags = `etcd-servers=http://${client} cert-dir=. bind-address=127.0.0.1 advertise-address=127.0.0.1 secure-port=${api.split(':')[1]}
      endpoint-reconciler-type=none allow-privileged=true token-auth-file=tokens.csv client-ca-file=client.crt authorization-mode=RBAC
      service-account-key-file=signing.key service-account-signing-key-file=signing.key service-account-issuer=https://issuer.invalid
      service-cluster-ip-range=10.96.0.0/16 disable-admission-plugins=ServiceAccount audit-policy-file=audit.yaml audit-log-path=audit.log`
    this.process = daemon(
      'kube-apiserver',
      flags.split(/\s+/).map((flag) => `--${flag}`),
      { cwd },
    )
    this.host = api
    this.admin = this.kubeconfig({ token: 'admin-token' })
    await eventually(() => this.kubectl('get', '--raw', '/readyz'))
    if (withFlux)
      await this.apply([
        namespace('flux-system'),
        ...JSON.parse(readFileSync(join(ROOT, 'src/definitions/flux-crds.json'), 'utf8')),
      ])
    return this
  }

  context(name, user = { token: 'planner-token' }, cluster = {}) {
    const ca =
      'insecure-skip-tls-verify' in cluster
        ? {}
        : { 'certificate-authority': join(this.directory, 'apiserver.crt') }
    return { name, user, cluster: { server: `https://${this.host}`, ...ca, ...cluster } }
  }

  kubeconfig(user, cluster) {
    return writeKubeconfig(this.context('test', user, cluster))
  }

  kubectl(...args) {
    const input = typeof args.at(-1) === 'object' ? yaml(...args.pop()) : undefined
    return output('kubectl', ['--kubeconfig', this.admin, ...args], { input })
  }

  /** Retried, since a kind is refused until its definition is served. */
  async apply(objects, manager = 'kustomize-controller') {
    const apply = () =>
      this.kubectl(
        'apply',
        '--server-side',
        '--force-conflicts',
        '--field-manager',
        manager,
        '--output=json',
        '--filename=-',
        objects,
      )
    const reply = JSON.parse(
      await apply().catch((error) =>
        /no matches for kind|could not find/.test(error.message)
          ? eventually(apply)
          : Promise.reject(error),
      ),
    )
    return reply.items ?? [reply]
  }

  /**
   * Does for one Kustomization what the controller would: label, apply, and record the inventory.
   */
  async reconcile(name, manifests) {
    const parsed = manifests.flatMap((each) =>
      typeof each === 'string' ? parseAllDocuments(each).map((document) => document.toJS()) : each,
    )
    const labels = { [`${GROUP}/name`]: name, [`${GROUP}/namespace`]: 'flux-system' }
    const normalised = parsed.map(({ stringData, metadata, ...rest }) => {
      const data = stringData && {
        data: Object.fromEntries(
          Object.entries(stringData).map(([key, value]) => [
            key,
            Buffer.from(value).toString('base64'),
          ]),
        ),
      }
      return {
        ...rest,
        ...data,
        metadata: { ...metadata, labels: { ...metadata.labels, ...labels } },
      }
    })
    const applied = await this.apply(normalised)
    const entries = applied.map(({ apiVersion, kind, metadata }) => {
      const [v, group = ''] = apiVersion.split('/').reverse()
      return {
        id: `${metadata.namespace ?? ''}_${metadata.name.replaceAll(':', '__')}_${group}_${kind}`,
        v,
      }
    })
    const patch = JSON.stringify({ status: { inventory: { entries } } })
    await this.kubectl(
      'patch',
      `kustomizations.${GROUP}`,
      name,
      '--namespace=flux-system',
      '--subresource=status',
      '--type=merge',
      '--patch',
      patch,
    )
    return applied
  }

  /** Every request of the user `planner`. */
  auditLog() {
    return readFileSync(join(this.directory, 'audit.log'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
  }
}

/** The first context is the current one. */
export function writeKubeconfig(...contexts) {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': contexts[0].name,
    clusters: contexts.map(({ name, cluster }) => ({ name, cluster })),
    users: contexts.map(({ name, user }) => ({ name, user })),
    contexts: contexts.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
  }
  return join(writeTree(newDirectory(), { kubeconfig: yaml(config) }), 'kubeconfig')
}

import { existsSync, readFileSync } from 'node:fs'
import type { RequestOptions } from 'node:https'
import { delimiter, dirname, join, resolve } from 'node:path'
import { createSecureContext } from 'node:tls'
import { KubeConfig } from '@kubernetes/client-node/dist/config.js'
import type { User } from '@kubernetes/client-node/dist/config_types.js'
import { uniqueBy } from '../lib/collections.ts'
import { percentEncode } from '../lib/escapes.ts'
import {
  at,
  entriesOf,
  type Json,
  listAt,
  mapAt,
  textAt,
  textsAt,
  toJsonText,
} from '../manifest/json.ts'
import { parseYaml } from '../manifest/yaml.ts'
import { trustedCertificates } from '../net/certificates.ts'
import { createAgent, proxyFor } from '../net/proxy.ts'
import { ClusterError, messageOf, UserError } from '../system/errors.ts'
import { homeDirectory } from '../system/temp-dirs.ts'
import { ApiClient, type Credentials } from './client.ts'
import { clusterInfo, runExecPlugin } from './exec-plugin.ts'

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount'

interface LoadedKubeconfig {
  config: KubeConfig
  /** The file itself, for the fields that the library does not read. */
  document: Json | undefined
  folder: string
}

const isContent = (given: string): boolean => /\n|^\s*\{|^apiVersion:/.test(given)

function load(given: string): LoadedKubeconfig {
  const name = isContent(given) ? 'The kubeconfig input' : `The kubeconfig ${given}`
  // What is neither a path nor a kubeconfig may still be a credential, such as a kubeconfig in
  // base64.
  if (!isContent(given) && !existsSync(given))
    throw new UserError(
      `${given.length > 200 ? 'The kubeconfig' : name} does not exist. Give its path or its content.`,
    )
  const folder = isContent(given) ? process.cwd() : dirname(resolve(given))
  const config = new KubeConfig()
  try {
    const text = isContent(given) ? given : readFileSync(given, 'utf8')
    // As for kubectl, an empty file is valid, and an incomplete entry matters only if it is used.
    const [document] = parseYaml(text, { lastKeyWins: true })
    if (document) config.loadFromString(toJsonText(document), { onInvalidEntry: 'filter' })
    config.makePathsAbsolute(folder)
    return { config, document, folder }
  } catch {
    // The parser's message would quote the file, and with it a credential.
    throw new UserError(`${name} is not valid. Check it with "kubectl config view".`)
  }
}

/** What kubectl uses in a pod that has no kubeconfig (client-go's clientcmd/client_config.go). */
function podKubeconfig(serviceAccount: string): string | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env
  const tokenFile = join(serviceAccount, 'token')
  if (!host || !port || !existsSync(tokenFile)) return undefined
  const name = 'in-cluster'
  const cluster = {
    server: `https://${host.includes(':') ? `[${host}]` : host}:${port}`,
    'certificate-authority': join(serviceAccount, 'ca.crt'),
  }
  return toJsonText({
    clusters: [{ name, cluster }],
    users: [{ name, user: { tokenFile } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  })
}

function loadDefault(serviceAccount: string): LoadedKubeconfig[] {
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean)
  const candidates = listed.length > 0 ? listed : [join(homeDirectory(), '.kube', 'config')]
  const loaded = candidates.filter((path) => existsSync(path)).map(load)
  const isEmpty = loaded.every(({ config }) => config.contexts.length === 0)
  const ofPod = isEmpty && podKubeconfig(serviceAccount)
  if (ofPod) return [load(ofPod)]
  if (loaded.length > 0) return loaded
  throw new UserError(
    `No kubeconfig was found at ${candidates.join(', ')}. Name one with --kubeconfig, or use --target git.`,
  )
}

/** As client-go's transport/round_trippers.go spells them. */
function impersonationHeaders(user: Json | undefined): Record<string, string | string[]> {
  const extras = entriesOf(mapAt(user, 'as-user-extra')).map(
    ([key, values]) => [`Impersonate-Extra-${percentEncode(key)}`, textsAt(values)] as const,
  )
  const headers = [
    ['Impersonate-User', textAt(user, 'as') ?? ''],
    ['Impersonate-Uid', textAt(user, 'as-uid') ?? ''],
    ['Impersonate-Group', textsAt(user, 'as-groups')],
    ...extras,
  ] as const
  return Object.fromEntries(headers.filter(([, value]) => value.length > 0))
}

/**
 * The library runs an auth-provider's command in a shell, and passes what it says there on to the
 * log.
 */
function withQuietProvider(user: User): User {
  const config: Record<string, string> | undefined = user.authProvider?.config
  if (!config?.['cmd-path']) return user
  const quiet = { ...config, 'cmd-args': `${config['cmd-args'] ?? ''} 2>/dev/null` }
  return { ...user, authProvider: { ...user.authProvider, config: quiet } }
}

/** A kubeconfig, found and merged by kubectl's rules. */
export class Kubeconfig {
  readonly current: string | undefined
  readonly contexts: string[]
  readonly #loaded: LoadedKubeconfig[]

  /** `given` is a path or the content itself. */
  constructor(given: string | undefined, serviceAccount = SERVICE_ACCOUNT) {
    this.#loaded = given === undefined ? loadDefault(serviceAccount) : [load(given)]
    this.contexts = [
      ...new Set(this.#loaded.flatMap(({ config }) => config.contexts.map(({ name }) => name))),
    ]
    this.current =
      this.#loaded.map(({ config }) => config.currentContext).find(Boolean) ??
      (this.contexts.length === 1 ? this.contexts[0] : undefined)
  }

  #merged(context: string): KubeConfig {
    const firstOfEach = <T extends { name: string }>(pick: (config: KubeConfig) => T[]): T[] =>
      uniqueBy(
        this.#loaded.flatMap(({ config }) => pick(config)),
        ({ name }) => name,
      )
    const merged = new KubeConfig()
    const users = firstOfEach((config) => config.users).map((user) => ({
      ...withQuietProvider(user),
      exec: undefined,
      impersonateUser: undefined,
    }))
    merged.loadFromOptions({
      clusters: firstOfEach((config) => config.clusters),
      users,
      contexts: firstOfEach((config) => config.contexts),
      currentContext: context,
    })
    return merged
  }

  namespaceOf(context: string): string | undefined {
    return textAt(this.#rawEntry('context', context).entry, 'namespace')
  }

  /** An entry as the first file that has its name spells it, with the folder of that file. */
  #rawEntry(kind: 'user' | 'cluster' | 'context', name: string | undefined) {
    const named = this.#loaded.flatMap(({ document, folder }) =>
      listAt(document, `${kind}s`)
        .filter((entry) => textAt(entry, 'name') === name)
        .map((entry) => ({ entry: at(entry, kind), folder })),
    )
    return named[0] ?? { entry: undefined, folder: '' }
  }

  async #credentials(config: KubeConfig, server: URL): Promise<Credentials> {
    const { entry: user, folder } = this.#rawEntry('user', config.getCurrentUser()?.name)
    const [exec, tokenFile] = [at(user, 'exec'), textAt(user, 'tokenFile')]
    const options: RequestOptions = {}
    await config.applyToHTTPSOptions(options).catch((error: unknown) => {
      // The library's message would quote what an auth-provider's command printed.
      throw config.getCurrentUser()?.authProvider
        ? new UserError('its auth-provider gave no credentials')
        : error
    })
    const { entry: cluster } = this.#rawEntry('cluster', config.getCurrentCluster()?.name)
    const issued = exec
      ? await runExecPlugin(exec, folder, clusterInfo(cluster, options.ca))
      : undefined
    const token =
      textAt(issued, 'token') ??
      (tokenFile && readFileSync(resolve(folder, tokenFile), 'utf8').trim())
    const { ca, rejectUnauthorized, servername } = options
    const secureContext = createSecureContext({
      ca: ca ?? trustedCertificates(),
      cert: textAt(issued, 'clientCertificateData') ?? options.cert,
      key: textAt(issued, 'clientKeyData') ?? options.key,
      // Go trusts a given authority even if it is not a root.
      allowPartialTrustChain: true,
    })
    const tls = {
      secureContext,
      rejectUnauthorized: rejectUnauthorized ?? true,
      ...(servername && { servername }),
    }
    const agent = await createAgent(
      server,
      config.getCurrentCluster()?.proxyUrl ?? proxyFor(server),
      tls,
    )
    const authorization = token
      ? `Bearer ${token}`
      : options.auth && `Basic ${Buffer.from(options.auth).toString('base64')}`
    return {
      agent,
      impersonation: impersonationHeaders(user),
      headers: {
        ...(options.headers as Record<string, string>),
        ...(authorization && { Authorization: authorization }),
      },
    }
  }

  connect(context: string): ApiClient {
    const config = this.#merged(context)
    const server = config.getCurrentCluster()?.server
    if (!this.contexts.includes(context))
      throw new UserError(
        `The kubeconfig has no context ${context}. It has: ${this.contexts.join(', ') || 'none'}.`,
      )
    if (!server || !/^https?:/.test(server) || !URL.canParse(server))
      throw new UserError(
        `The context ${context} names no valid server. Check it with "kubectl config view".`,
      )
    // The library refuses plain HTTP, as behind `kubectl proxy`, unless this is set.
    if (server.startsWith('http:'))
      config.clusters = config.clusters.map((cluster) => ({ ...cluster, skipTLSVerify: true }))
    return new ApiClient(server, () =>
      this.#credentials(config, new URL(server)).catch((error: unknown) => {
        throw new ClusterError(
          `Logging in to the context ${context} failed: ${messageOf(error).replace(/\.$/, '')}. Check the kubeconfig.`,
        )
      }),
    )
  }
}

import { existsSync, readFileSync } from 'node:fs'
import type { RequestOptions } from 'node:https'
import { delimiter, dirname, join, resolve } from 'node:path'
import { createSecureContext } from 'node:tls'
import { KubeConfig } from '@kubernetes/client-node/dist/config.js'
import type { User } from '@kubernetes/client-node/dist/config_types.js'
import { uniqueBy } from '../lib/collections.ts'
import { at, type Json, listAt, textAt, textsAt, toJsonText } from '../manifest/json.ts'
import { parseYaml, tryParseYaml } from '../manifest/yaml.ts'
import { createAgent, proxyFor } from '../net/proxy.ts'
import { ClusterError, messageOf, UserError } from '../system/errors.ts'
import { inherited, run } from '../system/process.ts'
import { homeDirectory } from '../system/temp-dirs.ts'
import { ApiClient, type Credentials } from './client.ts'

interface LoadedKubeconfig {
  config: KubeConfig
  /** The raw users, for the fields that the library does not read, each with the folder of its file. */
  users: { user: Json; folder: string }[]
}

const isContent = (given: string): boolean => /\n|^\s*\{|^apiVersion:/.test(given)

function load(given: string): LoadedKubeconfig {
  const name = isContent(given) ? 'The kubeconfig input' : `The kubeconfig ${given}`
  // What is neither a path nor a kubeconfig may still be a credential, such as a kubeconfig in base64.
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
    return { config, users: listAt(document, 'users').map((user) => ({ user, folder })) }
  } catch {
    // The parser's message would quote the file, and with it a credential.
    throw new UserError(`${name} is not valid. Check it with "kubectl config view".`)
  }
}

function defaultPaths(): string[] {
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean)
  const candidates = listed.length > 0 ? listed : [join(homeDirectory(), '.kube', 'config')]
  const existing = candidates.filter((path) => existsSync(path))
  if (existing.length === 0)
    throw new UserError(
      `No kubeconfig was found at ${candidates.join(', ')}. Name one with --kubeconfig, or use --target git.`,
    )
  return existing
}

/** Run here and not by the library, which sets no time limit and does not tell the plugin what it is asked for. */
async function runExecPlugin(
  exec: Json,
  folder: string,
  server: string,
): Promise<Json | undefined> {
  const command = textAt(exec, 'command') ?? ''
  const info = {
    apiVersion: at(exec, 'apiVersion'),
    kind: 'ExecCredential',
    spec: { interactive: false, cluster: { server } },
  }
  const own = Object.fromEntries(
    listAt(exec, 'env').map((entry) => [textAt(entry, 'name'), String(at(entry, 'value') ?? '')]),
  )
  const env = { ...inherited(/^(?!INPUT_)/), ...own, KUBERNETES_EXEC_INFO: toJsonText(info) }
  const result = await run(
    command.includes('/') ? resolve(folder, command) : command,
    textsAt(exec, 'args'),
    { env },
  )
  const status = result.ok ? at(tryParseYaml(result.stdout.toString())[0], 'status') : undefined
  // What a plugin prints may hold a credential, on either stream.
  const outcome = result.ok ? 'gave no credentials' : 'failed'
  if (!status)
    throw new UserError(`the exec plugin ${command} ${outcome}; run it yourself to see why`)
  return status
}

/** The library runs an auth-provider's command in a shell, and passes what it says there on to the log. */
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
  constructor(given: string | undefined) {
    this.#loaded = (given === undefined ? defaultPaths() : [given]).map(load)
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
    }))
    merged.loadFromOptions({
      clusters: firstOfEach((config) => config.clusters),
      users,
      contexts: firstOfEach((config) => config.contexts),
      currentContext: context,
    })
    return merged
  }

  async #credentials(config: KubeConfig, server: URL): Promise<Credentials> {
    const { user, folder = '' } =
      this.#loaded
        .flatMap(({ users }) => users)
        .find((entry) => textAt(entry.user, 'name') === config.getCurrentUser()?.name) ?? {}
    const [exec, tokenFile] = [at(user, 'user', 'exec'), textAt(user, 'user', 'tokenFile')]
    const issued = exec ? await runExecPlugin(exec, folder, server.href) : undefined
    const options: RequestOptions = {}
    await config.applyToHTTPSOptions(options).catch((error: unknown) => {
      // The library's message would quote what an auth-provider's command printed.
      throw config.getCurrentUser()?.authProvider
        ? new UserError('its auth-provider gave no credentials')
        : error
    })
    const token =
      textAt(issued, 'token') ??
      (tokenFile && readFileSync(resolve(folder, tokenFile), 'utf8').trim())
    const { ca, rejectUnauthorized, servername } = options
    const secureContext = createSecureContext({
      ca,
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

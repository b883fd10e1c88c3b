import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { entriesOf, type Json, listAt, mapAt, textAt } from '../../manifest/json.ts'
import { tryParseYaml } from '../../manifest/yaml.ts'
import type { CacheFolder } from '../../net/cache.ts'
import { findOnPath } from '../../programs/find.ts'
import { inherited, run } from '../../system/process.ts'
import { homeDirectory } from '../../system/temp-dirs.ts'

export interface Login {
  /** The value of an Authorization header. */
  basic?: string | undefined
  refreshToken?: string | undefined
}

const DOCKER_HUB = 'https://index.docker.io/v1/'
const HELPER_VARIABLES =
  /^(PATH|HOME|USER|XDG_\w+|DBUS_\w+|DOCKER_\w+|AWS_\w+|AZURE_\w+|GOOGLE_\w+|CLOUDSDK_\w+|(https?|no)_proxy)$/i

const basic = (user: string, password = ''): string =>
  `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`

function readConfig(path: string): Json | undefined {
  try {
    return tryParseYaml(readFileSync(path, 'utf8'))[0]
  } catch {
    return undefined
  }
}

function helmConfigPath(file: string): string {
  const { HELM_CONFIG_HOME, XDG_CONFIG_HOME } = process.env
  const usual = join(
    homeDirectory(),
    process.platform === 'darwin' ? 'Library/Preferences' : '.config',
  )
  return join(HELM_CONFIG_HOME || join(XDG_CONFIG_HOME || usual, 'helm'), file)
}

async function askHelper(helper: string, server: string): Promise<Login | undefined> {
  const program = findOnPath(`docker-credential-${helper}`)
  const result = program
    ? await run(program, ['get'], { input: server, env: inherited(HELPER_VARIABLES) })
    : undefined
  const answer = result?.ok ? tryParseYaml(result.stdout.toString())[0] : undefined
  const [user, secret] = [textAt(answer, 'Username'), textAt(answer, 'Secret')]
  if (!user || !secret) return undefined
  return user === '<token>' ? { refreshToken: secret } : { basic: basic(user, secret) }
}

async function loginIn(config: Json | undefined, host: string): Promise<Login | undefined> {
  const server = host === 'registry-1.docker.io' ? DOCKER_HUB : host
  const hostOf = (key: string): string | undefined => key.replace(/^\w+:\/\//, '').split('/')[0]
  const entry = entriesOf(mapAt(config, 'auths')).find(
    ([key]) => hostOf(key) === hostOf(server),
  )?.[1]
  const helper = textAt(config, 'credHelpers', server) ?? textAt(config, 'credsStore')
  const helped = helper && (await askHelper(helper, server))
  if (helped) return helped
  const [auth, user, refreshToken] = ['auth', 'username', 'identitytoken'].map((field) =>
    textAt(entry, field),
  )
  if (refreshToken) return { refreshToken }
  if (auth) return { basic: `Basic ${auth}` }
  return user ? { basic: basic(user, textAt(entry, 'password')) } : undefined
}

/** What `helm registry login` or `docker login` stored for exactly this host. */
export async function registryLogin(host: string): Promise<Login | undefined> {
  const { HELM_REGISTRY_CONFIG, DOCKER_CONFIG } = process.env
  const helm = readConfig(HELM_REGISTRY_CONFIG || helmConfigPath('registry/config.json'))
  return (
    (await loginIn(helm, host)) ??
    loginIn(
      readConfig(join(DOCKER_CONFIG || join(homeDirectory(), '.docker'), 'config.json')),
      host,
    )
  )
}

/** An address may also carry credentials itself, as a login or as a signature in its query. */
export function cacheFolderFor(url: URL): CacheFolder {
  const isAnonymous = !(url.username || url.password || url.search)
  return isAnonymous && !chartRepositoryLogin(url).authorization ? 'shared' : 'private'
}

/** What `helm repo add --username` stored for a repository on this very origin. */
export function chartRepositoryLogin(url: URL): Record<string, string> {
  const repositories = listAt(
    readConfig(process.env.HELM_REPOSITORY_CONFIG || helmConfigPath('repositories.yaml')),
    'repositories',
  )
  const onOrigin = repositories.filter((repository) => {
    const address = textAt(repository, 'url') ?? ''
    return (
      textAt(repository, 'username') &&
      URL.canParse(address) &&
      new URL(address).origin === url.origin
    )
  })
  const chosen =
    onOrigin.find((repository) => url.href.startsWith(textAt(repository, 'url') ?? '')) ??
    onOrigin[0]
  return chosen
    ? { authorization: basic(textAt(chosen, 'username') ?? '', textAt(chosen, 'password')) }
    : {}
}

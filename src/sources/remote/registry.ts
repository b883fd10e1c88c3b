import { sha256 } from '../../lib/hash.ts'
import { at, type Json, listAt, textAt, textsAt } from '../../manifest/json.ts'
import { parseJson } from '../../manifest/yaml.ts'
import { isLoopback, RefusedAddress } from '../../net/address-guard.ts'
import { throughCache } from '../../net/cache.ts'
import { download, downloadHeaders, NetworkError, type Reply } from '../../net/http.ts'
import { failed } from '../../plan/finding.ts'
import { bodyOf, notFound, unreachable } from './failures.ts'
import { registryLogin } from './logins.ts'
import { readAllPages } from './pages.ts'

const MANIFEST_TYPES = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join(', ')
const REFERENCE = /^(sha256:[0-9a-f]{64}|\w[\w.-]*)$/
const DIGEST = /^sha256:[0-9a-f]{64}$/
const INDEX_DEPTH = 5
const LOGIN_REMEDY = 'Log the runner in with "docker login" or "helm registry login"'

export interface Layer {
  content: Buffer
  /** The digest that the tag stands for: that of the manifest, or of the index that leads to it. */
  manifestDigest: string
}

/**
 * The entry that Flux takes from an index, on any machine (go-containerregistry,
 * pkg/v1/remote/index.go).
 */
function isDefaultPlatform(entry: Json): boolean {
  const platform = at(entry, 'platform')
  return (
    !platform ||
    (textAt(platform, 'os') === 'linux' && textAt(platform, 'architecture') === 'amd64')
  )
}

/** One repository of an OCI registry. */
export class Registry {
  readonly #url: string
  readonly #host: string
  readonly #repository: string
  #scheme: string
  #authorization: Promise<string | undefined> | undefined
  usesLogin = false

  constructor(url: string, insecure: boolean) {
    const [, host, repository] = /^oci:\/\/([\w.:[\]-]+)\/([\w./-]+?)\/?$/.exec(url) ?? []
    if (!host || !repository || !URL.canParse(`https://${host}`))
      throw new RefusedAddress('it is not of the form oci://host/repository')
    const isDockerHub = host === 'docker.io' || host === 'index.docker.io'
    this.#url = url
    this.#host = isDockerHub ? 'registry-1.docker.io' : host
    this.#repository =
      isDockerHub && !repository.includes('/') ? `library/${repository}` : repository
    this.#scheme = insecure ? 'http' : 'https'
  }

  async #send(path: string, request: typeof downloadHeaders): Promise<Reply> {
    const url = new URL(`${this.#scheme}://${this.#host}${path}`)
    const authorization = await this.#authorization
    try {
      return await request(url, { accept: MANIFEST_TYPES, ...(authorization && { authorization }) })
    } catch (error) {
      // As for the flux CLI, a registry on this machine may speak plain HTTP.
      if (!(error instanceof NetworkError) || url.protocol === 'http:' || !isLoopback(url.hostname))
        throw error
      this.#scheme = 'http'
      return this.#send(path, request)
    }
  }

  async #authenticate(challenge: string): Promise<string | undefined> {
    // A pull request can set `insecure`; that must not put a password on the wire in the clear.
    const isPrivate = (url: URL): boolean => url.protocol === 'https:' || isLoopback(url.hostname)
    const login = isPrivate(new URL(`${this.#scheme}://${this.#host}`))
      ? await registryLogin(this.#host)
      : undefined
    this.usesLogin ||= login !== undefined
    const parameter = (name: string): string =>
      new RegExp(`${name}="([^"]*)"`).exec(challenge)?.[1] ?? ''
    if (!/^bearer/i.test(challenge) || !URL.canParse(parameter('realm'))) return login?.basic
    const realm = new URL(parameter('realm'))
    const { basic, refreshToken } = (isPrivate(realm) && login) || {}
    const query = { service: parameter('service'), scope: `repository:${this.#repository}:pull` }
    const form =
      refreshToken &&
      new URLSearchParams({
        ...query,
        grant_type: 'refresh_token',
        refresh_token: refreshToken,
        client_id: 'flux-plan',
      })
    if (!form)
      for (const [name, value] of Object.entries(query)) realm.searchParams.set(name, value)
    const reply = form
      ? await download(
          realm,
          { 'content-type': 'application/x-www-form-urlencoded' },
          form.toString(),
        )
      : await download(realm, basic ? { authorization: basic } : {})
    if (reply.status !== 200)
      throw unreachable(this.#url, `the login was refused (${reply.status})`, LOGIN_REMEDY)
    const answer = parseJson(reply.body.toString())
    return `Bearer ${textAt(answer, 'token') ?? textAt(answer, 'access_token')}`
  }

  async #get(path: string, request: typeof downloadHeaders = download): Promise<Reply> {
    const address = `/v2/${this.#repository}/${path}`
    const used = this.#authorization
    const reply = await this.#send(address, request)
    if (reply.status !== 401) return reply
    // Requests that are refused together share one login.
    if (this.#authorization === used)
      this.#authorization = this.#authenticate(reply.headers['www-authenticate'] ?? '')
    return (await this.#authorization) ? this.#send(address, request) : reply
  }

  tags(): Promise<string[]> {
    return readAllPages(this.#url, 'Name a tag, not a range.', async (query = 'n=1000') => {
      const reply = await this.#get(`tags/list?${query}`)
      const listing = parseJson(bodyOf(reply, this.#url, LOGIN_REMEDY).toString())
      if (at(listing, 'tags') === undefined && !textAt(listing, 'name'))
        throw unreachable(this.#url, 'the answer is not a list of tags')
      const next = /\?([^>]*)>;\s*rel="?next/.exec(String(reply.headers.link))?.[1]
      return { entries: textsAt(listing, 'tags'), next }
    })
  }

  /**
   * False only if the registry itself says so. Many refuse access to a repository that does not
   * exist.
   */
  async has(reference: string): Promise<boolean> {
    if (!REFERENCE.test(reference)) return false
    // Docker Hub counts a GET as a pull, so that is sent only for the reason of a refusal.
    if ((await this.#get(`manifests/${reference}`, downloadHeaders)).status === 200) return true
    const reply = await this.#get(`manifests/${reference}`)
    if (reply.status !== 404) return bodyOf(reply, this.#nameOf(reference), LOGIN_REMEDY).length > 0
    const codes = listAt(parseJson(reply.body.toString()), 'errors').map(
      (error) => textAt(error, 'code') ?? '',
    )
    if (codes.some((code) => /^(MANIFEST_UNKNOWN|NAME_UNKNOWN|NOT_FOUND)$/.test(code))) return false
    throw unreachable(this.#nameOf(reference), 'the server does not answer like a registry')
  }

  #nameOf(reference: string): string {
    return `${this.#url}${reference.startsWith('sha256:') ? '@' : ':'}${reference}`
  }

  async #verified(path: string, what: string, digest: string | undefined): Promise<Buffer> {
    const content = bodyOf(await this.#get(path), what, LOGIN_REMEDY)
    if (digest === undefined || digest === `sha256:${sha256(content)}`) return content
    throw failed('source-invalid', `The content of ${what} does not match its digest.`, {
      remedy: 'Publish it again.',
    })
  }

  async #manifest(reference: string): Promise<Buffer> {
    const what = this.#nameOf(reference)
    if (!REFERENCE.test(reference)) throw notFound(what)
    return this.#verified(
      `manifests/${reference}`,
      what,
      DIGEST.test(reference) ? reference : undefined,
    )
  }

  /** `sha256:…` of what a tag stands for. */
  async digest(reference: string): Promise<string> {
    return `sha256:${sha256(await this.#manifest(reference))}`
  }

  async #layersOf(manifest: Buffer, what: string, depth = 0): Promise<Json[]> {
    const parsed = parseJson(manifest.toString())
    const entries = listAt(parsed, 'manifests')
    if (entries.length === 0 || depth === INDEX_DEPTH) return listAt(parsed, 'layers')
    const digest = textAt(entries.find(isDefaultPlatform), 'digest') ?? ''
    if (!DIGEST.test(digest))
      throw failed('source-invalid', `${what} is an index with no entry for linux/amd64.`, {
        remedy: 'Publish one, or name an entry by its digest.',
      })
    return this.#layersOf(await this.#manifest(digest), what, depth + 1)
  }

  /** The first layer of a tag or digest that has one of the media types, if any are given. */
  async layer(reference: string, mediaTypes: readonly string[]): Promise<Layer> {
    const what = this.#nameOf(reference)
    const manifest = await this.#manifest(reference)
    const isWanted = (layer: Json): boolean =>
      mediaTypes.length === 0 || mediaTypes.includes(textAt(layer, 'mediaType') ?? '')
    const digest = textAt((await this.#layersOf(manifest, what)).find(isWanted), 'digest') ?? ''
    if (!DIGEST.test(digest)) {
      throw failed(
        'source-invalid',
        `${what} has no layer${mediaTypes[0] ? ` of type ${mediaTypes[0]}` : ''}.`,
        {
          remedy: 'Check the URL and spec.layerSelector.',
        },
      )
    }
    const content = await throughCache(`blob ${digest}`, async () => ({
      content: await this.#verified(`blobs/${digest}`, what, digest),
      folder: this.usesLogin ? 'private' : 'shared',
    }))
    return { content, manifestDigest: sha256(manifest) }
  }
}

import { sha256 } from '../../lib/hash.ts'
import { type Json, listAt, textAt, textsAt } from '../../manifest/json.ts'
import { parseJson } from '../../manifest/yaml.ts'
import { isLoopback, RefusedAddress } from '../../net/address-guard.ts'
import { cachedByDigest } from '../../net/cache.ts'
import { download, NetworkError, type Reply } from '../../net/http.ts'
import { failed } from '../../plan/finding.ts'
import { bodyOf, notFound, unreachable } from './failures.ts'
import { registryLogin } from './logins.ts'
import { newestMatching } from './versions.ts'

const MANIFEST_TYPES =
  'application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.index.v1+json'
const LOGIN_REMEDY = 'Log the runner in with "docker login" or "helm registry login"'
const TAG_PAGES = 1000

export interface Layer {
  content: Buffer
  /** The digest of the manifest that lists it. */
  manifestDigest: string
}

/** One repository of an OCI registry. */
export class Registry {
  readonly #url: string
  readonly #host: string
  readonly #repository: string
  #scheme: string
  #authorization: string | undefined

  constructor(url: string, insecure: boolean) {
    const [, host, repository] = /^oci:\/\/([\w.:[\]-]+)\/([\w./-]+?)\/?$/.exec(url) ?? []
    if (!host || !repository || !URL.canParse(`https://${host}`))
      throw new RefusedAddress('it is not of the form oci://host/repository')
    const isDockerHub = host === 'docker.io' || host === 'index.docker.io'
    this.#url = url
    this.#host = isDockerHub ? 'registry-1.docker.io' : host
    this.#repository = isDockerHub && !repository.includes('/') ? `library/${repository}` : repository
    this.#scheme = insecure ? 'http' : 'https'
  }

  async #send(path: string): Promise<Reply> {
    const url = new URL(`${this.#scheme}://${this.#host}${path}`)
    try {
      return await download(url, {
        accept: MANIFEST_TYPES,
        ...(this.#authorization ? { authorization: this.#authorization } : {}),
      })
    } catch (error) {
      // As for the flux CLI, a registry on this machine may speak plain HTTP.
      if (!(error instanceof NetworkError) || url.protocol === 'http:' || !isLoopback(url.hostname)) throw error
      this.#scheme = 'http'
      return this.#send(path)
    }
  }

  async #authenticate(challenge: string): Promise<string | undefined> {
    // A pull request can set `insecure`; that must not put a password on the wire in the clear.
    const isPrivate = (url: URL): boolean => url.protocol === 'https:' || isLoopback(url.hostname)
    const login = isPrivate(new URL(`${this.#scheme}://${this.#host}`)) ? await registryLogin(this.#host) : undefined
    const parameter = (name: string): string => new RegExp(`${name}="([^"]*)"`).exec(challenge)?.[1] ?? ''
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
    if (!form) for (const [name, value] of Object.entries(query)) realm.searchParams.set(name, value)
    const reply = form
      ? await download(realm, { 'content-type': 'application/x-www-form-urlencoded' }, form.toString())
      : await download(realm, basic ? { authorization: basic } : {})
    if (reply.status !== 200) throw unreachable(this.#url, `the login was refused (${reply.status})`, LOGIN_REMEDY)
    const answer = parseJson(reply.body.toString())
    return `Bearer ${textAt(answer, 'token') ?? textAt(answer, 'access_token')}`
  }

  async #get(path: string): Promise<Reply> {
    const address = `/v2/${this.#repository}/${path}`
    const reply = await this.#send(address)
    if (reply.status !== 401) return reply
    this.#authorization = await this.#authenticate(reply.headers['www-authenticate'] ?? '')
    return this.#authorization ? this.#send(address) : reply
  }

  async newestTag(range: string, filter?: RegExp): Promise<string> {
    const tags: string[] = []
    let query: string | undefined = 'n=1000'
    for (let page = 0; query !== undefined && page < TAG_PAGES; page++) {
      const reply: Reply = await this.#get(`tags/list?${query}`)
      tags.push(...textsAt(parseJson(bodyOf(reply, this.#url, LOGIN_REMEDY).toString()), 'tags'))
      query = /\?([^>]*)>;\s*rel="?next/.exec(String(reply.headers.link))?.[1]
    }
    const tag = newestMatching(filter ? tags.filter((candidate) => filter.test(candidate)) : tags, range)
    if (!tag) throw notFound(`A version ${range} of ${this.#url}`)
    return tag
  }

  async #verified(path: string, what: string, digest: string | undefined): Promise<Buffer> {
    const content = bodyOf(await this.#get(path), what, LOGIN_REMEDY)
    if (digest === undefined || digest === `sha256:${sha256(content)}`) return content
    throw failed('source-invalid', `The content of ${what} does not match its digest. Publish it again.`)
  }

  /** The first layer of the media type, or the very first, of a tag or digest. */
  async layer(reference: string, mediaType: string | undefined): Promise<Layer> {
    const isDigest = reference.startsWith('sha256:')
    const what = `${this.#url}${isDigest ? '@' : ':'}${reference}`
    if (!/^(sha256:[0-9a-f]{64}|\w[\w.-]*)$/.test(reference)) throw notFound(what)
    const manifest = await this.#verified(`manifests/${reference}`, what, isDigest ? reference : undefined)
    const isWanted = (layer: Json): boolean => mediaType === undefined || textAt(layer, 'mediaType') === mediaType
    const digest = textAt(listAt(parseJson(manifest.toString()), 'layers').find(isWanted), 'digest')
    if (!digest || !/^sha256:[0-9a-f]{64}$/.test(digest)) {
      throw failed(
        'source-invalid',
        `${what} has no layer${mediaType ? ` of type ${mediaType}` : ''}. Check the URL and spec.layerSelector.`,
      )
    }
    const content = await cachedByDigest(digest.slice('sha256:'.length), () =>
      this.#verified(`blobs/${digest}`, what, digest),
    )
    return { content, manifestDigest: sha256(manifest) }
  }
}

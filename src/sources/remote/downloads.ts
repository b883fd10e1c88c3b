import { posix } from 'node:path'
import { gunzipSync, gzipSync } from 'node:zlib'
import pLimit from 'p-limit'
import { type FileTree, memoryTree, textOf } from '../../files/tree.ts'
import type { Checkout } from '../../git/checkout.ts'
import type { Remote } from '../../git/origin.ts'
import { goRegExp } from '../../lib/go-regexp.ts'
import { cached } from '../../lib/memo.ts'
import { at, type Json, textAt, toJsonText } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { unpack } from '../../net/archive.ts'
import { throughCache } from '../../net/cache.ts'
import { asFailure, failed } from '../../plan/finding.ts'
import { repositoryOf } from '../location.ts'
import type { GitBase } from './base-address.ts'
import { fetchBucket } from './bucket.ts'
import { downloadChart, fetchChartIndex, findChart } from './chart-repository.ts'
import { fetching, notFound } from './failures.ts'
import { fetchFile } from './file.ts'
import {
  fetchGit,
  type GitTag,
  guardedRemote,
  isCommitId,
  listTags,
  parseGitUrl,
  readFromCheckout,
} from './git.ts'
import type { KnownHosts } from './known-hosts.ts'
import { cacheFolderFor } from './logins.ts'
import { leftOut } from './offline.ts'
import { type Layer, Registry } from './registry.ts'
import { isExactVersion, newestMatching } from './versions.ts'

const CHART_LAYER = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip'
// Helm's pkg/registry/client.go takes this from a HelmRepository too.
const LEGACY_CHART_LAYER = 'application/tar+gzip'
const PARALLEL_DOWNLOADS = 16
const SUBMODULE_DEPTH = 10
const STRICT_VERSION = /^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}([-_]|$)/

function matching(tags: string[], filter: string | undefined): string[] {
  const pattern = goRegExp(filter ?? '')
  if (!pattern)
    throw failed(
      'source-invalid',
      `The semverFilter ${filter} is not a valid regular expression.`,
      {
        remedy: 'Fix it.',
      },
    )
  return tags.filter((tag) => pattern.test(tag))
}

/** The tag of a chart spells build metadata with `_`. */
function newestChartTag(tags: string[], range: string): string | undefined {
  const versions = tags.map((tag) => tag.replaceAll('_', '+'))
  return newestMatching(versions, range)?.replaceAll('+', '_')
}

/**
 * Everything that a run fetches. Each thing is fetched once, so a semver range means the same at
 * both revisions.
 */
export class Downloads {
  readonly #hosts: KnownHosts
  readonly #checkout: Checkout
  readonly #offline: boolean
  readonly #done = new Map<string, Promise<unknown>>()
  readonly #registries = new Map<string, Registry>()
  readonly #limit = pLimit(PARALLEL_DOWNLOADS)
  #mayHaveLoggedIn = false

  constructor(hosts: KnownHosts, checkout: Checkout, offline: boolean) {
    this.#hosts = hosts
    this.#checkout = checkout
    this.#offline = offline
  }

  /** Git and buckets count in any case, since either may get credentials from the environment. */
  get mayHaveLoggedIn(): boolean {
    return this.#mayHaveLoggedIn || [...this.#registries.values()].some((each) => each.usesLogin)
  }

  #once<T>(what: string, key: Json, work: () => Promise<T>): Promise<T> {
    return cached(this.#done, toJsonText([what, key]), () => fetching(what, work)) as Promise<T>
  }

  #isOrigin(address: string): boolean {
    const { url } = this.#checkout.origin
    return url !== undefined && repositoryOf(url) === repositoryOf(address)
  }

  /** This repository is reached as its checkout was, however a source spells its address. */
  async #remote(address: string): Promise<Remote> {
    if (this.#offline) throw leftOut(address)
    const origin = this.#isOrigin(address) && this.#checkout.origin.remote
    if (origin) return origin
    const url = parseGitUrl(address)
    this.#mayHaveLoggedIn = true
    return guardedRemote(url, await this.#hosts.servesGit(url))
  }

  async #fetchTree(address: string, ref: string): Promise<FileTree> {
    const remote = await this.#remote(address)
    const format = this.#isOrigin(address) ? this.#checkout.layout.objectFormat : undefined
    return this.#limit(() => fetchGit(remote, ref, format))
  }

  /**
   * A tag or a branch may have moved since the checkout, so that is read only if the server cannot
   * be asked.
   */
  async #ownTree(address: string, ref: string): Promise<FileTree> {
    const pinned = isCommitId(ref) && (await readFromCheckout(this.#checkout, ref))
    if (pinned) return pinned
    try {
      return await this.#fetchTree(address, ref)
    } catch (error) {
      const local =
        asFailure(error).finding.level === 'unchecked' &&
        (await readFromCheckout(this.#checkout, ref))
      if (local) return local
      throw error
    }
  }

  gitTags(address: string): Promise<GitTag[]> {
    return this.#once(address, 'tags', async () => {
      const remote = await this.#remote(address)
      return this.#limit(() => listTags(remote))
    })
  }

  /**
   * `isOwn` says that the address is this repository's, where the checkout's origin may not show
   * that.
   */
  async git(
    address: string,
    ref: string,
    withSubmodules: boolean,
    { depth = 0, isOwn = false } = {},
  ): Promise<FileTree> {
    const tree = await this.#once(address, ['git', ref, isOwn], () =>
      isOwn || this.#isOrigin(address)
        ? this.#ownTree(address, ref)
        : this.#fetchTree(address, ref),
    )
    let result = tree
    for (const path of withSubmodules && depth < SUBMODULE_DEPTH ? tree.submodules.keys() : []) {
      result = result.withMounted(path, await this.submodule(tree, address, path, depth + 1))
    }
    return result
  }

  submodule(parent: FileTree, parentAddress: string, path: string, depth = 1): Promise<FileTree> {
    const modules = parent.files.get('.gitmodules')
    const setting = (section: string, name: string): string | undefined =>
      new RegExp(`^\\s*${name}\\s*=\\s*"?(.*?)"?\\s*$`, 'm').exec(section)?.[1]
    const section = (modules ? textOf(modules) : '')
      .split(/^\s*\[submodule/m)
      .find((candidate) => setting(candidate, 'path') === path)
    const address = section && setting(section, 'url')
    if (!address)
      throw failed('source-invalid', `.gitmodules gives no URL for the submodule ${path}.`, {
        remedy: 'Add one.',
      })
    const isRelative = /^\.\.?\//.test(address) && URL.canParse(parentAddress)
    return this.git(
      isRelative ? new URL(address, parentAddress.replace(/\/*$/, '/')).href : address,
      parent.submodules.get(path) ?? '',
      true,
      { depth },
    )
  }

  /**
   * The repository of a remote kustomize base. One that is pinned to a commit is kept between runs.
   */
  gitBase({ repository, ref, submodules }: GitBase): Promise<FileTree> {
    if (!isCommitId(ref)) return this.git(repository, ref, submodules)
    this.#mayHaveLoggedIn = true
    return this.#once(repository, ['base', ref, submodules], async () => {
      const packed = await throughCache(`git ${repository} ${ref} ${submodules}`, async () => {
        const { files } = await this.git(repository, ref, submodules)
        const contents = [...files].map(([path, file]) => [path, file.read().toString('base64')])
        // Git does not tell whether it used credentials.
        return { content: gzipSync(JSON.stringify(contents)), folder: 'private' }
      })
      const files = JSON.parse(gunzipSync(packed).toString()) as [string, string][]
      return memoryTree(files.map(([path, content]) => [path, Buffer.from(content, 'base64')]))
    })
  }

  file(address: string): Promise<Buffer> {
    return this.#once(address, 'file', async () => {
      const content = await this.#limit(() => fetchFile(address))
      this.#mayHaveLoggedIn ||= cacheFolderFor(new URL(address)) === 'private'
      return content
    })
  }

  bucket(source: KubeObject): Promise<FileTree> {
    const endpoint = textAt(source, 'spec', 'endpoint') ?? ''
    const what = `The bucket ${posix.join(endpoint, textAt(source, 'spec', 'bucketName') ?? '')}`
    this.#mayHaveLoggedIn = true
    return this.#once(what, source.spec ?? null, () =>
      fetchBucket(
        source,
        this.#hosts.servesBuckets(endpoint, at(source, 'spec', 'insecure') === true),
      ),
    )
  }

  /** One client serves a repository for the whole run, so that it logs in once. */
  #askRegistry<T>(
    url: string,
    insecure: boolean,
    key: Json,
    ask: (registry: Registry) => Promise<T>,
  ): Promise<T> {
    return this.#once(url, ['oci', insecure, key], () =>
      this.#limit(() =>
        ask(cached(this.#registries, `${url} ${insecure}`, () => new Registry(url, insecure))),
      ),
    )
  }

  /** Every tag of `oci://host/repository`. */
  registryTags(url: string, insecure: boolean): Promise<string[]> {
    return this.#askRegistry(url, insecure, 'tags', (registry) => registry.tags())
  }

  tagDigest(url: string, insecure: boolean, tag: string): Promise<string> {
    return this.#askRegistry(url, insecure, ['digest', tag], (registry) => registry.digest(tag))
  }

  /** `reference` is a tag or a digest. A registry that does not say either way makes this throw. */
  hasImage(url: string, reference: string): Promise<boolean> {
    return this.#askRegistry(url, false, ['has', reference], (registry) => registry.has(reference))
  }

  #layer(url: string, insecure: boolean, reference: string, mediaTypes: string[]): Promise<Layer> {
    return this.#askRegistry(url, insecure, ['layer', reference, mediaTypes], (registry) =>
      registry.layer(reference, mediaTypes),
    )
  }

  /** The layer of an OCIRepository, with the tag or the digest that it was found by. */
  async ociLayer(source: KubeObject): Promise<Layer & { reference: string }> {
    const [digest, range, filter, tag] = ['digest', 'semver', 'semverFilter', 'tag'].map((field) =>
      textAt(source, 'spec', 'ref', field),
    )
    const url = textAt(source, 'spec', 'url') ?? ''
    const insecure = at(source, 'spec', 'insecure') === true
    const mediaType = textAt(source, 'spec', 'layerSelector', 'mediaType')
    let reference = digest ?? (range ? undefined : (tag ?? 'latest'))
    if (reference === undefined && range) {
      const tags = matching(await this.registryTags(url, insecure), filter)
      reference = (mediaType === CHART_LAYER ? newestChartTag : newestMatching)(tags, range)
    }
    if (reference === undefined) throw notFound(`A version ${range} of ${url}`)
    const layer = await this.#layer(url, insecure, reference, mediaType ? [mediaType] : [])
    return { ...layer, reference }
  }

  /**
   * Helm lists only tags that are strict versions (Tags in pkg/registry/client.go): no `v1.2.3`.
   */
  async #chartTag(url: string, insecure: boolean, range: string): Promise<string> {
    if (isExactVersion(range)) return range.replace('+', '_')
    const tags = await this.registryTags(url, insecure)
    const strict = tags.filter((tag) => STRICT_VERSION.test(tag))
    const tag = newestChartTag(strict, range)
    if (tag) return tag
    const skipped = newestChartTag(tags, range)
    if (!skipped) throw notFound(`A version ${range} of ${url}`)
    throw failed(
      'version-not-found',
      `No tag of ${url} is in the range ${range}: a range on an OCI HelmRepository skips tags like ${skipped}.`,
      { remedy: 'Name the exact tag, or use an OCIRepository with spec.ref.semver.' },
    )
  }

  unpacked(what: string, archive: Buffer): Promise<FileTree> {
    return fetching(what, async () => memoryTree(await unpack(archive)))
  }

  /** A chart archive from an HTTP or OCI repository. */
  async chart(repository: string, name: string, range: string, insecure: boolean): Promise<Buffer> {
    if (repository.startsWith('oci://')) {
      const url = `${repository.replace(/\/+$/, '')}/${name}`
      const tag = await this.#chartTag(url, insecure, range)
      return (await this.#layer(url, insecure, tag, [CHART_LAYER, LEGACY_CHART_LAYER])).content
    }
    const index = await this.#once(repository, 'index', () =>
      this.#limit(() => fetchChartIndex(repository)),
    )
    return this.#once(repository, ['chart', name, range], async () => {
      const entry = findChart(index, repository, name, range)
      this.#mayHaveLoggedIn ||= cacheFolderFor(entry.url) === 'private'
      return this.#limit(() => downloadChart(entry))
    })
  }
}

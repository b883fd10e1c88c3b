import { posix } from 'node:path'
import { gunzipSync, gzipSync } from 'node:zlib'
import pLimit from 'p-limit'
import { type FileTree, memoryTree, textOf } from '../../files/tree.ts'
import { cached } from '../../lib/memo.ts'
import { at, type Json, textAt, toJsonText } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { unpack } from '../../net/archive.ts'
import { cachedByPin } from '../../net/cache.ts'
import { download } from '../../net/http.ts'
import { failed } from '../../plan/finding.ts'
import type { GitBase } from './base-address.ts'
import { fetchBucket } from './bucket.ts'
import { downloadChart, fetchChartIndex, findChart } from './chart-repository.ts'
import { bodyOf, fetching } from './failures.ts'
import { fetchGit, isCommitId, parseGitUrl, type RemoteCommit } from './git.ts'
import type { KnownHosts } from './known-hosts.ts'
import { type Layer, Registry } from './registry.ts'
import { isExactVersion } from './versions.ts'

const CHART_LAYER = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip'
const PARALLEL_DOWNLOADS = 8
const SUBMODULE_DEPTH = 10

function toRegExp(pattern: string | undefined): RegExp | undefined {
  try {
    return pattern === undefined ? undefined : new RegExp(pattern)
  } catch {
    throw failed('source-invalid', `The semverFilter ${pattern} is not a valid regular expression. Mend it.`)
  }
}

/** Everything that a run fetches. Each thing is fetched once, so a semver range means the same at both revisions. */
export class Downloads {
  readonly #hosts: KnownHosts
  readonly #done = new Map<string, Promise<unknown>>()
  readonly #limit = pLimit(PARALLEL_DOWNLOADS)

  constructor(hosts: KnownHosts) {
    this.#hosts = hosts
  }

  #once<T>(what: string, key: Json, work: () => Promise<T>): Promise<T> {
    return cached(this.#done, toJsonText([what, key]), () => fetching(what, work)) as Promise<T>
  }

  #commit(address: string, ref: string): Promise<RemoteCommit> {
    return this.#once(address, ['git', ref], async () => {
      const url = parseGitUrl(address)
      const isKnown = await this.#hosts.servesGit(url)
      return this.#limit(() => fetchGit(url, ref, isKnown))
    })
  }

  async git(address: string, ref: string, withSubmodules: boolean, depth = 0): Promise<FileTree> {
    const { tree } = await this.#commit(address, ref)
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
    if (!address) throw failed('source-invalid', `.gitmodules gives no URL for the submodule ${path}. Add one.`)
    const isRelative = /^\.\.?\//.test(address) && URL.canParse(parentAddress)
    return this.git(
      isRelative ? new URL(address, parentAddress.replace(/\/*$/, '/')).href : address,
      parent.submodules.get(path) ?? '',
      true,
      depth,
    )
  }

  /** The repository of a remote kustomize base. One that is pinned to a commit is kept between runs. */
  gitBase({ repository, ref, submodules }: GitBase): Promise<FileTree> {
    if (!isCommitId(ref)) return this.git(repository, ref, submodules)
    return this.#once(repository, ['base', ref, submodules], async () => {
      const packed = await cachedByPin(`${repository} ${ref} ${submodules}`, async () => {
        await (await this.#commit(repository, ref)).preloadAll()
        const { files } = await this.git(repository, ref, submodules)
        return gzipSync(JSON.stringify([...files].map(([path, file]) => [path, file.read().toString('base64')])))
      })
      const files = JSON.parse(gunzipSync(packed).toString()) as [string, string][]
      return memoryTree(files.map(([path, content]) => [path, Buffer.from(content, 'base64')]))
    })
  }

  file(address: string): Promise<Buffer> {
    const get = async (): Promise<Buffer> =>
      bodyOf(await this.#limit(() => download(address)), address, 'Use a public address')
    return this.#once(address, 'file', () => (address.split('/').some(isCommitId) ? cachedByPin(address, get) : get()))
  }

  bucket(source: KubeObject): Promise<FileTree> {
    const endpoint = textAt(source, 'spec', 'endpoint') ?? ''
    const what = `The bucket ${posix.join(endpoint, textAt(source, 'spec', 'bucketName') ?? '')}`
    return this.#once(what, source.spec ?? null, () =>
      fetchBucket(source, this.#hosts.servesBuckets(endpoint, at(source, 'spec', 'insecure') === true)),
    )
  }

  #layer(
    url: string,
    insecure: boolean,
    choose: { reference?: string; range?: string; filter?: string; mediaType?: string },
  ): Promise<Layer> {
    return this.#once(url, ['oci', insecure, choose], () =>
      this.#limit(async () => {
        const registry = new Registry(url, insecure)
        return registry.layer(
          choose.reference ?? (await registry.newestTag(choose.range ?? '*', toRegExp(choose.filter))),
          choose.mediaType,
        )
      }),
    )
  }

  ociLayer(source: KubeObject): Promise<Layer> {
    const [digest, range, filter, tag] = ['digest', 'semver', 'semverFilter', 'tag'].map((field) =>
      textAt(source, 'spec', 'ref', field),
    )
    const reference = digest ?? (range ? undefined : (tag ?? 'latest'))
    const mediaType = textAt(source, 'spec', 'layerSelector', 'mediaType')
    return this.#layer(textAt(source, 'spec', 'url') ?? '', at(source, 'spec', 'insecure') === true, {
      reference,
      range,
      filter,
      mediaType,
    })
  }

  unpacked(what: string, archive: Buffer): Promise<FileTree> {
    return fetching(what, async () => memoryTree(await unpack(archive)))
  }

  /** A chart archive from an HTTP or OCI repository. */
  async chart(repository: string, name: string, range: string, insecure: boolean): Promise<Buffer> {
    if (repository.startsWith('oci://')) {
      const choice = isExactVersion(range) ? { reference: range.replace('+', '_') } : { range }
      return (
        await this.#layer(`${repository.replace(/\/+$/, '')}/${name}`, insecure, { ...choice, mediaType: CHART_LAYER })
      ).content
    }
    const index = await this.#once(repository, 'index', () => this.#limit(() => fetchChartIndex(repository)))
    return this.#once(repository, ['chart', name, range], async () => {
      const entry = findChart(index, repository, name, range)
      if (entry.url.protocol !== 'oci:') return this.#limit(() => downloadChart(entry))
      const [, url = '', reference] = /^(.*):([^:/]+)$/.exec(entry.url.href) ?? []
      return (await this.#layer(url, insecure, { reference, mediaType: CHART_LAYER })).content
    })
  }
}

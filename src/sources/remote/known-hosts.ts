import { posix } from 'node:path'
import { documentsOf, type FileTree, textOf } from '../../files/tree.ts'
import { OPERATOR_GROUP, SOURCE_GROUP } from '../../manifest/flux.ts'
import { at, type Json, listAt, textAt, textsAt } from '../../manifest/json.ts'
import { groupOf } from '../../manifest/object.ts'
import { asGitUrl } from '../location.ts'
import { isRemoteAddress, parseGitBase } from './base-address.ts'

const isKustomizationPath = (path: string): boolean =>
  /^(kustomization\.ya?ml|Kustomization)$/.test(posix.basename(path))
const isManifestPath = (path: string): boolean => /\.(ya?ml|json)$/.test(path)

function isOfKind(object: Json, group: string, kind: string): boolean {
  return textAt(object, 'kind') === kind && groupOf(textAt(object, 'apiVersion') ?? '') === group
}

function withGenerated(object: Json): Json[] {
  return isOfKind(object, OPERATOR_GROUP, 'ResourceSet')
    ? listAt(object, 'spec', 'resources')
    : [object]
}

function gitAddressOf(object: Json): string | undefined {
  if (isOfKind(object, SOURCE_GROUP, 'GitRepository')) return textAt(object, 'spec', 'url')
  const syncsFromGit =
    isOfKind(object, OPERATOR_GROUP, 'FluxInstance') &&
    textAt(object, 'spec', 'sync', 'kind') === 'GitRepository'
  return syncsFromGit ? textAt(object, 'spec', 'sync', 'url') : undefined
}

function remoteBasesOf(kustomization: Json): string[] {
  return ['resources', 'bases', 'components']
    .flatMap((field) => textsAt(kustomization, field))
    .filter((entry) => isRemoteAddress(entry) && !isPlainFile(entry))
    .map((entry) => parseGitBase(entry).repository)
}

/** A manifest that is downloaded, not cloned. */
const isPlainFile = (entry: string): boolean =>
  /^https?:\/\/(?!.*\/\/)[^?]*\.(ya?ml|json)$/.test(entry)

function submoduleAddressesIn(gitmodules: string): string[] {
  return [...gitmodules.matchAll(/^\s*url\s*=\s*"?([^\s"]+)/gim)].map(
    ([, address]) => address as string,
  )
}

/**
 * The hosts that the base revision's sources already use. Only these get credentials that are not
 * tied to a host.
 */
export class KnownHosts {
  readonly #base: FileTree
  readonly #origin: () => Promise<string | undefined>

  constructor(base: FileTree, origin: () => Promise<string | undefined>) {
    this.#base = base
    this.#origin = origin
  }

  #documentsNaming(host: string, isWanted: (path: string) => boolean): Json[] {
    return [...this.#base.files]
      .filter(
        ([path, file]) => isWanted(path) && textOf(file).toLowerCase().includes(host.toLowerCase()),
      )
      .flatMap(([, file]) => documentsOf(file))
  }

  #objectsNaming(host: string): Json[] {
    return this.#documentsNaming(host, isManifestPath).flatMap(withGenerated)
  }

  async servesGit(url: URL): Promise<boolean> {
    const isSameHost = (address: string | undefined): boolean => {
      const known = asGitUrl(address ?? '')
      if (!URL.canParse(known)) return false
      const { protocol, host } = new URL(known)
      // The scheme counts: a change from https to http would put the credentials on the wire.
      return (
        host.toLowerCase() === url.host.toLowerCase() &&
        (url.protocol !== 'http:' || protocol === 'http:')
      )
    }
    if (isSameHost(await this.#origin())) return true
    const gitmodules = this.#base.files.get('.gitmodules')
    return [
      ...submoduleAddressesIn(gitmodules ? textOf(gitmodules) : ''),
      ...this.#objectsNaming(url.hostname).map(gitAddressOf),
      ...this.#documentsNaming(url.hostname, isKustomizationPath).flatMap(remoteBasesOf),
    ].some(isSameHost)
  }

  servesBuckets(endpoint: string, insecure: boolean): boolean {
    return this.#objectsNaming(endpoint).some(
      (object) =>
        isOfKind(object, SOURCE_GROUP, 'Bucket') &&
        textAt(object, 'spec', 'endpoint') === endpoint &&
        (!insecure || at(object, 'spec', 'insecure') === true),
    )
  }
}

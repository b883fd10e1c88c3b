import { documentsOf, type FileTree, isYamlPath, type TreeFile, textOf } from '../../files/tree.ts'
import { escapeRegExp } from '../../lib/glob.ts'
import { at, textAt } from '../../manifest/json.ts'
import { asGitUrl } from '../location.ts'

/** The hosts that the base revision already uses. Only these get credentials that are not tied to a host. */
export class KnownHosts {
  readonly #base: FileTree
  readonly #origin: () => Promise<string | undefined>

  constructor(base: FileTree, origin: () => Promise<string | undefined>) {
    this.#base = base
    this.#origin = origin
  }

  #filesNaming(host: string): TreeFile[] {
    return [...this.#base.files]
      .filter(([path, file]) => (isYamlPath(path) || path === '.gitmodules') && textOf(file).includes(host))
      .map(([, file]) => file)
  }

  async servesGit(url: URL): Promise<boolean> {
    const origin = asGitUrl((await this.#origin()) ?? '')
    // The scheme counts: a change from https to http would put the credentials on the wire.
    const scheme = url.protocol === 'http:' ? 'http://' : '(\\w+://)?'
    const address = `${scheme}([\\w.-]+@)?${escapeRegExp(url.host)}(/|:\\D)`
    const use = new RegExp(`^\\s*(url\\s*[:=]|-)\\s*["']?(git::)?${address}`, 'm')
    return new RegExp(`^${address}`).test(origin) || this.#filesNaming(url.host).some((file) => use.test(textOf(file)))
  }

  servesBuckets(endpoint: string, insecure: boolean): boolean {
    return this.#filesNaming(endpoint)
      .flatMap(documentsOf)
      .some(
        (object) =>
          textAt(object, 'kind') === 'Bucket' &&
          textAt(object, 'spec', 'endpoint') === endpoint &&
          (!insecure || at(object, 'spec', 'insecure') === true),
      )
  }
}

import type { FileTree } from '../files/tree.ts'
import { at, textAt } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { unknowable } from '../plan/finding.ts'
import { gitRefOf, locationOf } from '../sources/location.ts'
import type { Network } from '../sources/remote/network.ts'
import { checkNotStalled } from '../sources/stalls.ts'

/**
 * Downloads what a source names, before its includes and ignore rules. `isOwn` says that the source
 * is this repository at another ref, which the checkout may be able to supply.
 */
export async function fetchSource(
  source: KubeObject,
  network: Network,
  isOwn: boolean,
): Promise<FileTree> {
  checkNotStalled(source)
  const what = textAt(source, 'spec', 'url') ?? textAt(source, 'spec', 'endpoint') ?? source.kind
  if (source.kind === 'GitRepository') {
    const repositories = await network.openGit(what, locationOf(source))
    const withSubmodules = at(source, 'spec', 'recurseSubmodules') === true
    return repositories.git(what, gitRefOf(source), withSubmodules, { isOwn })
  }
  const downloads = await network.open(what, locationOf(source))
  if (source.kind === 'Bucket') return downloads.bucket(source)
  if (source.kind !== 'OCIRepository')
    throw unknowable(
      'unsupported',
      `A source of the kind ${source.kind} cannot be fetched. Map it to a directory with --source.`,
    )
  return downloads.unpacked(what, (await downloads.ociLayer(source)).content)
}

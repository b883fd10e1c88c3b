import { ancestorsOf, documentsOf, type FileTree, joinInside, textOf } from '../files/tree.ts'
import { type ApplierPair, failuresOf, hasFailed } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { Revisions } from '../git/revisions.ts'
import { once } from '../lib/memo.ts'
import { textAt } from '../manifest/json.ts'
import { isKubeObject } from '../manifest/object.ts'
import type { Fate } from '../plan/codes.ts'
import { type Finding, uncheckedFinding, warning } from '../plan/finding.ts'
import { LimitError } from '../system/errors.ts'

/** What becomes of one changed file. Without a fate, no build could read it. */
export interface Account {
  fate?: Fate
  finding?: Finding | undefined
}

function isManifest(tree: FileTree, path: string): boolean {
  const file = tree.files.get(path)
  const isInChart = ancestorsOf(path).some((directory) => tree.files.has(joinInside(directory, 'Chart.yaml')))
  if (!file || isInChart || !/\.(ya?ml|json)$/i.test(path)) return false
  try {
    const documents = documentsOf(file)
    const isKustomization = /(^|\/)kustomization\.ya?ml$/.test(path)
    const isBroken =
      documents.length === 0 &&
      textOf(file)
        .split('\n')
        .some((line) => line.startsWith('apiVersion:'))
    return (
      isKustomization ||
      isBroken ||
      documents.some((document) => isKubeObject(document) || textAt(document, 'kind') === 'Kustomization')
    )
  } catch (error) {
    if (error instanceof LimitError) return false
    throw error
  }
}

/** Its children go on reconciling, but no revision shows who they are. */
function hidesChildren({ base, head }: ApplierPair): boolean {
  if (!head || failuresOf(head).length === 0 || (base && failuresOf(base).length === 0)) return false
  return (
    head.policy.correctsDrift &&
    head.inputs.isLocal &&
    ((!head.parent && head.policy.hasInventory) || head.kind.mayNest(head.inputs))
  )
}

function blindSpotOf({ head }: ApplierPair): string | undefined {
  if (!head) return undefined
  const { kind, inputs, result, name } = head
  if (hasFailed(head) && !head.policy.correctsDrift && kind.mayNest(inputs)) return `${name} was not rendered`
  return kind.blindSpot?.(inputs, result, name)
}

/** Accounts for the changed files that no known applier reads. An edit to one is usually a forgotten entry. */
export function unreadFiles(states: readonly ClusterState[], { trees }: Revisions): (path: string) => Account {
  const pairs = states.flatMap(({ appliers }) => [...appliers.values()])
  const broken = once(() => pairs.find(hidesChildren)?.head)
  const blindSpot = once(() => pairs.map(blindSpotOf).find(Boolean))
  return (file) => {
    const side = trees.head.files.has(file) ? 'head' : 'base'
    const source = { file, side: side === 'base' ? ('base' as const) : undefined }
    const unknown = (why: string, remedy: string): Account => ({
      fate: 'unknown',
      finding: uncheckedFinding('unread-file', `No planned Kustomization reads ${file}, but ${why}.`, {
        source,
        remedy,
      }),
    })
    if (broken())
      return unknown(`${broken()?.name} does not build, so its children are unknown and might`, 'Mend that first.')
    if (!isManifest(trees[side], file)) return /\.(ya?ml|json)$/i.test(file) ? { fate: 'unread' } : {}
    if (blindSpot())
      return unknown(
        `${blindSpot()}, which might include it`,
        'If a source is a directory of this repository, say so with --source.',
      )
    const message = `No Kustomization reads ${file}, so this edit reaches no cluster.`
    const finding = warning('unread-file', message, { source, remedy: 'List it in a kustomization.yaml if it should.' })
    return { fate: 'unread', finding: side === 'head' ? finding : undefined }
  }
}

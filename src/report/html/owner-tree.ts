import { sortBy } from '../../lib/collections.ts'
import { cached } from '../../lib/memo.ts'
import type { Change } from '../../plan/plan.ts'
import { ownersOf } from '../objects.ts'
import type { ChangeIndex } from './change-index.ts'
import { escapeHtml } from './markup.ts'

interface OwnerNode {
  /** What happens to this object itself. An owner may be unchanged. */
  changes: Change[]
  children: Map<string, OwnerNode>
}

const SIGNS = { created: '+', drifted: '~', deleted: '−' }
// With more changes than this, the tree starts open only as far as its first fork.
const OPEN_TREE = 40
// An owner's chain in a saved plan is untrusted, and printing the chain recurses.
const DEEPEST = 50

const emptyNode = (): OwnerNode => ({ changes: [], children: new Map() })

const breakable = (label: string): string => escapeHtml(label).replaceAll('/', '/<wbr>')

/** Clusters, their appliers from the root down, and the objects that change. */
export function ownerTree(changes: readonly Change[], index: ChangeIndex): string {
  const root = emptyNode()
  for (const change of changes) {
    const owners = ownersOf(change).filter((owner) => owner !== change.id)
    const own = change.destination ? `${change.id} on ${change.destination}` : change.id
    const path = [change.cluster, ...owners.slice(-DEEPEST), own]
    path.reduce((node, label) => cached(node.children, label, emptyNode), root).changes.push(change)
  }

  const row = (label: string, change: Change | undefined, branch = ''): string => {
    const toggle = branch && '<i aria-hidden="true"></i>'
    if (!change) return `<a role="treeitem"${branch}>${toggle}${breakable(label)}</a>`
    const { action } = change
    const link = `href="#${index.address(change)}" data-number="${index.number(change)}"`
    const sign = `<span class="${action}" role="img" aria-label="${action}">${SIGNS[action]}</span>`
    return `<a role="treeitem"${branch} ${link}>${toggle}${sign} ${breakable(label)}</a>`
  }
  const entries = ({ children }: OwnerNode, depth: number): string => {
    const isOpen = depth === 0 || children.size === 1 || changes.length <= OPEN_TREE
    // The script closes the branches, so that the whole tree shows without it.
    const branch = ` aria-expanded="true" data-open="${isOpen}"`
    const rows = sortBy(children, ([label]) => label).flatMap(([label, node]) => {
      if (node.children.size === 0) return node.changes.map((change) => row(label, change))
      const [own, ...namesakes] = node.changes
      const below = `<ul role="group">${entries(node, depth + 1)}</ul>`
      return [...namesakes.map((change) => row(label, change)), row(label, own, branch) + below]
    })
    return rows.map((html) => `<li role="none">${html}</li>`).join('\n')
  }
  return `<ul role="tree" aria-label="Owners">${entries(root, 0)}</ul>`
}

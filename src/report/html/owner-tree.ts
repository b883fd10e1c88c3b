import { cached } from '../../lib/memo.ts'
import type { Change } from '../../plan/plan.ts'
import { ownersOf } from '../objects.ts'
import { escapeHtml } from './markup.ts'

interface Node {
  /** What happens to this object itself. An owner may be unchanged. */
  changes: Change[]
  children: Map<string, Node>
}

/** How the page refers to a change: its number, and the id of the item that tells of it. */
export type Locate = (change: Change) => { number: number; item: string }

const SIGNS = { created: '+', drifted: '~', deleted: '−' }
// With more changes than this, the tree starts open only as far as its first fork.
const OPEN_TREE = 40
// An owner's chain in a saved plan is untrusted, and printing it recurses.
const DEEPEST = 50

const emptyNode = (): Node => ({ changes: [], children: new Map() })

/** Clusters, their appliers from the root down, and the objects that change. The page's filters read its attributes. */
export function ownerTree(changes: readonly Change[], locate: Locate): string {
  const root = emptyNode()
  for (const change of changes) {
    const owners = ownersOf(change).filter((owner) => owner !== change.id)
    const own = change.destination ? `${change.id} on ${change.destination}` : change.id
    const path = [change.cluster, ...owners.slice(-DEEPEST), own]
    path.reduce((node, label) => cached(node.children, label, emptyNode), root).changes.push(change)
  }

  const link = (label: string, change: Change): string => {
    const { number, item } = locate(change)
    const facts = {
      number: String(number),
      action: change.action,
      cluster: change.cluster,
      risks: JSON.stringify(change.risks),
      words: [change.id, change.source?.file, ...ownersOf(change)].join(' '),
    }
    const attributes = Object.entries(facts).map(
      ([name, value]) => `data-${name}="${escapeHtml(value)}"`,
    )
    const sign = `<span class="${change.action}" role="img" aria-label="${change.action}">${SIGNS[change.action]}</span>`
    return `<a href="#${item}" ${attributes.join(' ')}>${sign} ${breakable(label)}</a>`
  }
  const list = ({ children }: Node, depth: number): string => {
    const entries = [...children].map(([label, node]) => {
      const links = node.changes.map((change) => link(label, change)).join(' ')
      if (node.children.size === 0) return `<li>${links}</li>`
      const open = depth === 0 || children.size === 1 || changes.length <= OPEN_TREE ? ' open' : ''
      return `<li><details${open}><summary>${links || breakable(label)}</summary>${list(node, depth + 1)}</details></li>`
    })
    return `<ul>${entries.join('\n')}</ul>`
  }
  return list(root, 0)
}

const breakable = (label: string): string => escapeHtml(label).replaceAll('/', '/<wbr>')

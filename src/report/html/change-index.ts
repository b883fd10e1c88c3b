import { groupBy } from '../../lib/collections.ts'
import type { Change, Place, Plan } from '../../plan/plan.ts'
import { escapeHtml } from './markup.ts'

const keyOf = ({ cluster, destination, id }: Place): string =>
  JSON.stringify([cluster, destination, id])

/** Such as `clusters/prod/Deployment/shop/web`, in characters that a URL keeps as they are. */
function addressOf({ cluster, destination, id }: Change): string {
  const name = `${cluster}/${id}${destination ? `@${destination}` : ''}`
  return name.replace(/[^\w./:@-]/g, (character) => `~${character.charCodeAt(0).toString(16)}~`)
}

/** How the page refers to each change: by number for its script, and by address for links. */
export class ChangeIndex {
  readonly #numbers: Map<Change, number>
  readonly #addresses = new Map<Change, string>()
  readonly #byObject: Map<string, Change[]>

  constructor({ changes }: Plan) {
    this.#numbers = new Map(changes.map((change, index) => [change, index]))
    this.#byObject = groupBy(changes, keyOf)
    // Kinds of different API groups may share a name.
    for (const [address, namesakes] of groupBy(changes, addressOf)) {
      for (const [index, change] of namesakes.entries())
        this.#addresses.set(change, index === 0 ? address : `${address},${index + 1}`)
    }
  }

  address(change: Change): string {
    return this.#addresses.get(change) ?? ''
  }

  number(change: Change): number {
    return this.#numbers.get(change) ?? 0
  }

  /** The changes to the object that a finding is about. */
  at(place: Place): Change[] {
    return this.#byObject.get(keyOf(place)) ?? []
  }

  /** A regenerated object stands for itself and for the object that it replaces. */
  withPredecessor(change: Change): Change[] {
    return [change, ...(change.replaces ? this.at({ ...change, id: change.replaces }) : [])]
  }

  /** The attribute by which the script knows the changes that an element tells of. */
  tells(changes: readonly Change[]): string {
    const all = new Set(changes.flatMap((change) => this.withPredecessor(change)))
    return `data-changes="${[...all].map((change) => this.number(change)).join(' ')}"`
  }

  /** The attributes of a line that is no change itself, such as a finding. */
  note(clusters: readonly string[], about: readonly Place[] = []): string {
    const changes = about.flatMap((place) => this.at(place))
    return `data-clusters="${escapeHtml(JSON.stringify(clusters))}" ${this.tells(changes)}`
  }

  link(change: Change, html: string): string {
    return `<a href="#${this.address(change)}">${html}</a>`
  }
}

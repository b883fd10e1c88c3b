import { UserError } from '../system/errors.ts'
import type { Kubeconfig } from './kubeconfig.ts'

/** The contexts of a kubeconfig that a run may use. */
export interface ContextChoice {
  /** The contexts that `--context PATH=NAME` gives, by the path as it was typed. */
  assigned: Map<string, string>
  /** The contexts to try, in order, for a cluster that has none assigned. */
  candidates: string[]
  /** The one context that the user plainly means, if there is one. */
  chosen: string | undefined
}

/** `given` holds the values of `--context`. `isNamed` says that `--kubeconfig` named the file. */
export function chooseContexts(
  kubeconfig: Kubeconfig,
  given: readonly string[],
  isNamed: boolean,
): ContextChoice {
  const assigned = new Map<string, string>()
  const named: string[] = []
  for (const value of given) {
    const [, path, name] = /^([^=]+)=(.+)$/.exec(value) ?? []
    if (path && name && !kubeconfig.contexts.includes(value)) assigned.set(path, name)
    else named.push(value)
  }
  if (given.length > 0) {
    const chosen = named.length === 1 ? named[0] : undefined
    return { assigned, candidates: [...new Set(named)], chosen }
  }
  // A user's own kubeconfig holds unrelated clusters, so only its current context is contacted.
  const { current, contexts } = kubeconfig
  const candidates = [...new Set([...(current ? [current] : []), ...(isNamed ? contexts : [])])]
  if (candidates.length === 0)
    throw new UserError('The kubeconfig has no current context. Name one with --context.')
  return { assigned, candidates, chosen: current }
}

import { joinInside } from '../files/tree.ts'
import type { Applier } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { isDefined } from '../lib/collections.ts'
import { SOURCE_GROUP } from '../manifest/flux.ts'
import { at, textAt } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { Finding } from '../plan/finding.ts'
import { directoriesMatching, nameOf } from '../roots/paths.ts'
import { artifactOwner, repositoryOf } from '../sources/location.ts'
import {
  guessDirectory,
  type SourceGuess,
  sourceRemedy,
  type UnreadSource,
} from './source-guess.ts'

/** The source of a Kustomization, which lies outside the checkout unless a pipeline publishes it from there. */
export interface ForeignSource extends UnreadSource {
  applier: Applier
  /** What it takes to suspect it of holding a file of this repository. `never` is for another project's. */
  suspectedOn: 'nothing' | 'name' | 'path' | 'never'
}

const UNREAD_CODES = ['source-unknown', 'offline', 'fetch-failed', 'fetch-refused']

function ownAddresses({ roots, workspace }: ClusterState): string[] {
  const ofRoots = Object.values(roots).map((root) => textAt(root?.source, 'spec', 'url'))
  return [...ofRoots, workspace.revisions.git.origin.url].filter(isDefined)
}

function gitSuspicion(
  source: KubeObject | undefined,
  path: string,
  state: ClusterState,
): ForeignSource['suspectedOn'] {
  if (at(source, 'spec', 'include')) return 'nothing'
  const own = ownAddresses(state).map(repositoryOf)
  const url = textAt(source, 'spec', 'url') ?? ''
  const isKnown = source && own.length > 0 && !state.workspace.vault.hasTokens(url)
  if (isKnown) return own.includes(repositoryOf(url)) ? 'nothing' : 'never'
  // Often only the host is a variable, and the repository's name still tells.
  const name = nameOf(url.replace(/(\.git)?\/*$/, ''))
  const isNameKnown =
    source && own.length > 0 && !state.workspace.vault.hasTokens([name, ...own.map(nameOf)])
  if (isNameKnown && !own.map(nameOf).includes(name.toLowerCase())) return 'never'
  // A Git source holds a whole repository, so it is not this one if this one lacks the path.
  const isHere =
    directoriesMatching(state.workspace.revisions.trees.head, joinInside(path)).length > 0
  return isHere || state.workspace.vault.hasTokens(path) ? 'nothing' : 'never'
}

function artifactSuspicion(source: KubeObject, state: ClusterState): ForeignSource['suspectedOn'] {
  const owner = artifactOwner(textAt(source, 'spec', 'url') ?? '', ownAddresses(state))
  if (owner !== 'unknown') return owner === 'others' ? 'never' : 'path'
  // A merge cannot alter a released version.
  const isReleased =
    at(source, 'spec', 'ref', 'digest') ||
    /^v?\d+\.\d+\.\d+/.test(textAt(source, 'spec', 'ref', 'tag') ?? '')
  return isReleased ? 'name' : 'nothing'
}

export function foreignSourceOf(applier: Applier, state: ClusterState): ForeignSource | undefined {
  const { path, source: id, isForeign } = applier.kind.describe(applier.inputs)
  if (!isForeign || id === undefined || applier.kind.placeField !== 'kustomization')
    return undefined
  const [kind = '', namespace, name = ''] = id.split('/')
  const source = state.owners('head', applier.home, {
    group: SOURCE_GROUP,
    kind,
    namespace,
    name,
  })[0]?.object
  const found = { applier, id, path, url: textAt(source, 'spec', 'url') }
  if (kind === 'GitRepository') return { ...found, suspectedOn: gitSuspicion(source, path, state) }
  return {
    ...found,
    suspectedOn: source && kind === 'OCIRepository' ? artifactSuspicion(source, state) : 'nothing',
  }
}

export function isSuspected(
  { suspectedOn }: ForeignSource,
  evidence: SourceGuess<UnreadSource>['evidence'],
): boolean {
  if (suspectedOn === 'never') return false
  return suspectedOn === 'nothing' || evidence === 'path' || evidence === suspectedOn
}

/** Gives a finding about a source that was not read the line that takes it from this repository, if one is likely. */
export function withSourceLine(finding: Finding, applier: Applier, state: ClusterState): Finding {
  const source = UNREAD_CODES.includes(finding.code) ? foreignSourceOf(applier, state) : undefined
  const tree = state.workspace.revisions.trees.head
  const guess = source && source.suspectedOn !== 'never' ? guessDirectory(tree, source) : undefined
  if (!source || !guess || !isSuspected(source, guess.evidence)) return finding
  const earlier = finding.code === 'source-unknown' ? undefined : finding.remedy
  return { ...finding, remedy: [sourceRemedy(guess), earlier].filter(isDefined).join(' ') }
}

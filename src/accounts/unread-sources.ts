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

/** A Kustomization's source that lies outside the checkout, as far as is known. */
export interface ForeignSource extends UnreadSource {
  applier: Applier
  /**
   * The evidence that it takes to suspect the source of holding a file of this repository. A
   * source that belongs to another project is `ruled-out`.
   */
  requiredEvidence: 'none' | 'name' | 'path' | 'ruled-out'
}

const UNREAD_CODES = ['source-unknown', 'offline', 'fetch-failed', 'fetch-refused']

function ownAddresses({ roots, workspace }: ClusterState): string[] {
  const ofRoots = Object.values(roots).map((root) => textAt(root?.source, 'spec', 'url'))
  return [...ofRoots, workspace.revisions.git.origin.url].filter(isDefined)
}

function evidenceForGit(
  source: KubeObject | undefined,
  path: string,
  state: ClusterState,
): ForeignSource['requiredEvidence'] {
  if (at(source, 'spec', 'include')) return 'none'
  const own = ownAddresses(state).map(repositoryOf)
  const url = textAt(source, 'spec', 'url') ?? ''
  const isKnown = source && own.length > 0 && !state.workspace.vault.hasTokens(url)
  if (isKnown) return own.includes(repositoryOf(url)) ? 'none' : 'ruled-out'
  // Often only the host is a variable, and the repository's name still tells.
  const name = nameOf(url.replace(/(\.git)?\/*$/, ''))
  const isNameKnown =
    source && own.length > 0 && !state.workspace.vault.hasTokens([name, ...own.map(nameOf)])
  if (isNameKnown && !own.map(nameOf).includes(name.toLowerCase())) return 'ruled-out'
  // A Git source holds a whole repository, so a path that is missing here rules it out.
  const isHere =
    directoriesMatching(state.workspace.revisions.trees.head, joinInside(path)).length > 0
  return isHere || state.workspace.vault.hasTokens(path) ? 'none' : 'ruled-out'
}

function evidenceForArtifact(
  source: KubeObject,
  state: ClusterState,
): ForeignSource['requiredEvidence'] {
  const owner = artifactOwner(textAt(source, 'spec', 'url') ?? '', ownAddresses(state))
  if (owner !== 'unknown') return owner === 'others' ? 'ruled-out' : 'path'
  // A merge cannot alter a released version.
  const isReleased =
    at(source, 'spec', 'ref', 'digest') ||
    /^v?\d+\.\d+\.\d+/.test(textAt(source, 'spec', 'ref', 'tag') ?? '')
  return isReleased ? 'name' : 'none'
}

export function foreignSourceOf(applier: Applier, state: ClusterState): ForeignSource | undefined {
  const { path, source: id, isForeign } = applier.kind.describe(applier.inputs)
  if (!isForeign || id === undefined || applier.outlook.cost === 'download') return undefined
  const [kind = '', namespace, name = ''] = id.split('/')
  const source = state.owners('head', applier.home, {
    group: SOURCE_GROUP,
    kind,
    namespace,
    name,
  })[0]?.object
  const found = { applier, id, path, url: textAt(source, 'spec', 'url') }
  if (kind === 'GitRepository')
    return { ...found, requiredEvidence: evidenceForGit(source, path, state) }
  return {
    ...found,
    requiredEvidence:
      source && kind === 'OCIRepository' ? evidenceForArtifact(source, state) : 'none',
  }
}

export function isSuspected(
  { requiredEvidence }: ForeignSource,
  evidence: SourceGuess<UnreadSource>['evidence'],
): boolean {
  if (requiredEvidence === 'ruled-out') return false
  return requiredEvidence === 'none' || evidence === 'path' || evidence === requiredEvidence
}

/** Adds the likely `--source` line to the remedy of a finding about a source that is unread. */
export function withSourceLine(finding: Finding, applier: Applier, state: ClusterState): Finding {
  const source = UNREAD_CODES.includes(finding.code) ? foreignSourceOf(applier, state) : undefined
  const tree = state.workspace.revisions.trees.head
  const guess =
    source && source.requiredEvidence !== 'ruled-out' ? guessDirectory(tree, source) : undefined
  if (!source || !guess || !isSuspected(source, guess.evidence)) return finding
  const earlier = finding.code === 'source-unknown' ? undefined : finding.remedy
  return { ...finding, remedy: [sourceRemedy(guess), earlier].filter(isDefined).join(' ') }
}

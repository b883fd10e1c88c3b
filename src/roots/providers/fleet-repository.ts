import { existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { unescape as unescapeUrl } from 'node:querystring'
import { readDirectory } from '../../files/disk.ts'
import type { FileTree } from '../../files/tree.ts'
import type { Remote } from '../../git/origin.ts'
import { loadRevisions, openRepository, type Revisions } from '../../git/revisions.ts'
import { asFailure, type Failure, failed } from '../../plan/finding.ts'
import { asGitUrl, repositoryOf, withoutCredentials } from '../../sources/location.ts'
import { fetching } from '../../sources/remote/failures.ts'
import { fetchRevision, guardedRemote, parseGitUrl } from '../../sources/remote/git.ts'
import { UserError } from '../../system/errors.ts'

import { type Cluster, findClusters } from '../clusters.ts'
import type { EntryPoint } from '../entry-point.ts'
import { mountedPath, withFleetMounted } from './fleet-mount.ts'
import type { RootProvider } from './provider.ts'

export interface FleetSettings {
  /** A directory or a Git URL, with an optional `#ref`. */
  address: string
  offline: boolean
  /** The path inside the checkout that a typed path means, if either revision tracks it. */
  trackedPath(typed: string): string | undefined
}

interface FleetAddress {
  /** The whole address, for reports. */
  name: string
  /** The directory, or the URL without its login. */
  location: string
  ref: string | undefined
  login: string | undefined
}

interface FleetRevision {
  tree: FileTree
  /** The address of the fleet's repository. */
  url?: string | undefined
  commit?: string | undefined
}

/** A workflow pastes a secret into the URL unescaped, so a password may hold `/`, `#` or `@`. */
const LOGIN = /^(https?:\/\/)([^/#:]*:(?!\d+\/).*?|[^/#]*)@(?=[\w.-]+(?::\d+)?\/)/
const ACCESS_REMEDY =
  'Check the address and the ref, and give the runner access. In a workflow, check the fleet out with actions/checkout and name that directory.'

const unreadable = (message: string, remedy: string): Failure =>
  failed('fleet-unreadable', message, { remedy })

/** The login is cut out first, so that no later message or command line can hold it. */
function parseAddress(text: string): FleetAddress {
  const [, scheme, login] = LOGIN.exec(text) ?? []
  const name = login === undefined ? text : text.replace(`${scheme}${login}@`, () => scheme ?? '')
  const [location = '', ref] = name.split('#')
  return { name: withoutCredentials(name), location, ref: ref || undefined, login }
}

/** A login becomes a header for the fleet's host alone. */
async function remoteOf({ location, login }: FleetAddress, { git }: Revisions): Promise<Remote> {
  if (location.startsWith('file://')) return { address: location }
  const url = parseGitUrl(location)
  if (login === undefined) {
    const origin = git.origin.remote
    const isOrigin = origin && repositoryOf(origin.address) === repositoryOf(location)
    return isOrigin ? origin : guardedRemote(url, true)
  }
  const basic = Buffer.from(unescapeUrl(login.includes(':') ? login : `${login}:`))
  // The empty value drops the header that the runner's own settings may have for this host.
  const headers = ['', `AUTHORIZATION: basic ${basic.toString('base64')}`].map(
    (value) => [`http.${url.origin}/.extraheader`, value] as const,
  )
  const remote = await guardedRemote(url, true)
  return { ...remote, config: [...(remote.config ?? []), ...headers] }
}

async function readUrl(address: FleetAddress, revisions: Revisions): Promise<FleetRevision> {
  const { location: url, ref = 'HEAD' } = address
  const { git, commit } = await fetching(url, async () =>
    fetchRevision(await remoteOf(address, revisions), ref),
  ).catch((error: unknown) => {
    throw unreadable(`The fleet cannot be read: ${asFailure(error).message}`, ACCESS_REMEDY)
  })
  return { tree: await git.tree(commit, false), url, commit }
}

/** Without a ref, the working tree is read, so that an edit to the fleet can be tried locally. */
async function readClone(
  directory: string,
  ref: string | undefined,
  offline: boolean,
): Promise<FleetRevision> {
  const git = await openRepository(directory, { offline })
  const head = ref && ((await git.commitOf(ref)) ?? (await git.commitOf(`origin/${ref}`)))
  if (ref && !head)
    throw unreadable(`The fleet ${directory} has no revision ${ref}.`, 'Fetch it there first.')
  const request = { base: head ?? 'HEAD', head, exactBase: true, headOnly: true }
  const { trees, commits } = await loadRevisions(git, request)
  return { tree: trees.head, url: git.origin.url, commit: commits.head }
}

async function readLocal(
  { location: typed, ref }: FleetAddress,
  { offline, trackedPath }: FleetSettings,
  revisions: Revisions,
): Promise<FleetRevision> {
  const directory = [resolve(typed), resolve(revisions.git.directory, typed)].find(existsSync)
  const tracked = ref === undefined ? trackedPath(typed) : undefined
  // A pull request may edit a directory that the checkout tracks, so the base's copy is used.
  if (tracked !== undefined) return { tree: revisions.trees.base.subtree(tracked) }
  if (directory === undefined)
    throw unreadable(`The fleet ${typed} does not exist.`, 'Name a directory or a Git URL.')
  if (existsSync(join(directory, '.git'))) return readClone(directory, ref, offline)
  if (ref === undefined) return { tree: readDirectory(directory) }
  throw unreadable(`The fleet ${typed} is not a Git clone.`, `Remove #${ref}.`)
}

function readFleet(
  address: FleetAddress,
  settings: FleetSettings,
  revisions: Revisions,
): Promise<FleetRevision> {
  const { name, location } = address
  if (!asGitUrl(location).includes('://')) return readLocal(address, settings, revisions)
  if (!settings.offline || location.startsWith('file://')) return readUrl(address, revisions)
  throw unreadable(
    `The fleet ${name} cannot be fetched under --offline.`,
    'Clone it, and name the directory.',
  )
}

/** The page of a repository on its forge, whichever way it was cloned. */
function webAddress(address: string | undefined): string | undefined {
  const text = asGitUrl(address ?? '')
  if (!/^(https?|ssh):/.test(text) || !URL.canParse(text)) return undefined
  const { protocol, origin, hostname, pathname } = new URL(text)
  const site = protocol === 'ssh:' ? `https://${hostname}` : origin
  return site + pathname.replace(/(\.git)?\/*$/, '')
}

function mountedEntry(entry: EntryPoint | undefined): EntryPoint | undefined {
  if (entry?.flavour !== 'flux') return undefined
  const declaredIn = entry.declaredIn && mountedPath(entry.declaredIn)
  return { ...entry, sourceRoot: mountedPath(entry.sourceRoot), declaredIn }
}

function mountedCluster(cluster: Cluster): Cluster {
  const entry = mountedEntry(cluster.entries.head)
  return { ...cluster, entries: { base: entry, head: entry }, findings: [] }
}

/** The clusters of another repository, which is held at one revision. */
export function fleetRoots(settings: FleetSettings): RootProvider {
  const address = parseAddress(settings.address)
  const { name } = address
  return async ({ revisions, paths }) => {
    try {
      const { tree, url, commit } = await readFleet(address, settings, revisions)
      const found = findClusters(
        {
          trees: { base: tree, head: tree },
          changedPaths: [],
          git: { directory: '/', origin: { url } },
        },
        paths,
      )
      const clusters = found.clusters.filter(({ flavour }) => flavour === 'flux')
      const findings = found.findings.map((finding) => ({
        ...finding,
        message: `In the fleet ${name}: ${finding.message}`,
      }))
      if (clusters.length === 0 && findings.length === 0)
        throw unreadable(`The fleet ${name} holds no Flux cluster.`, 'Check --fleet.')
      return {
        revisions: withFleetMounted(revisions, tree),
        clusters: clusters.map(mountedCluster),
        findings,
        fleet: { name, url: webAddress(url), commit },
      }
    } catch (error) {
      const { finding } =
        error instanceof UserError
          ? failed('fleet-unreadable', `The fleet cannot be read: ${error.message}`)
          : asFailure(error)
      return { revisions, clusters: [], findings: [finding], fleet: { name } }
    }
  }
}

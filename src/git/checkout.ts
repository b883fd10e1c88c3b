import { existsSync, realpathSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { ancestorsOf, isWithin } from '../files/tree.ts'
import { once } from '../lib/memo.ts'
import { UserError } from '../system/errors.ts'
import type { Environment, RunResult } from '../system/process.ts'
import type { BlobEntry } from './blobs.ts'
import { type JobLogin, Origin, type Remote } from './origin.ts'
import { Git, type ObjectFormat, reasonOf } from './repository.ts'

export interface CheckoutOptions {
  offline?: boolean
  login?: JobLogin
}

interface Layout {
  directory: string
  indexFile: string
  objectsDirectory: string
  objectFormat: ObjectFormat
  isShallow: boolean
  head: string | undefined
}

// Left alone, a partial clone fetches each object that it lacks by itself. Older Git knows only the
// second variable.
const NEVER_FETCH = { GIT_NO_LAZY_FETCH: '1', GIT_ALLOW_PROTOCOL: 'none' }
const DEFAULT_BRANCHES = [
  'refs/remotes/origin/HEAD',
  'refs/remotes/origin/main',
  'refs/remotes/origin/master',
  'refs/heads/main',
  'refs/heads/master',
]
const FETCH = ['fetch', '--quiet', '--no-tags']
const FETCH_REMEDY =
  'Give the job "contents: read", or check out with "fetch-depth: 0" and without a filter.'

/**
 * The user's repository. What a shallow or partial clone lacks is fetched into temporary
 * repositories, never into it.
 */
export class Checkout extends Git {
  readonly layout: Layout
  readonly origin: Origin
  readonly #offline: boolean
  readonly #commits = new Map<string, string>()

  constructor(layout: Layout, variables: Environment, { offline = false, login }: CheckoutOptions) {
    super(layout.directory, { ...NEVER_FETCH, ...variables })
    this.layout = layout
    this.origin = new Origin(this, login)
    this.#offline = offline
    if (layout.head) this.#commits.set('HEAD', layout.head).set(layout.head, layout.head)
  }

  override async commitOf(revision: string): Promise<string | undefined> {
    const commit = this.#commits.get(revision) ?? (await super.commitOf(revision))
    if (commit) this.#commits.set(revision, commit).set(commit, commit)
    return commit
  }

  /**
   * The default branch's full ref name. The same listing gives its commit, which saves a process.
   */
  readonly defaultBranch = once(async (): Promise<string | undefined> => {
    const listing = await this.text([
      'for-each-ref',
      '--format=%(refname) %(objectname) %(symref)',
      ...DEFAULT_BRANCHES,
    ])
    const existing = listing.split('\n').map((line) => line.split(' '))
    const first = DEFAULT_BRANCHES.map((wanted) => existing.find(([ref]) => ref === wanted)).find(
      Boolean,
    )
    if (!first) return undefined
    const [name = '', commit = '', target] = first
    this.#commits.set(target || name, commit)
    return target || name
  })

  /** All objects that are readable here, in the form of GIT_ALTERNATE_OBJECT_DIRECTORIES. */
  get objectDirectories(): string {
    return [this.layout.objectsDirectory, ...this.borrowedDirectories].join(':')
  }

  #newStore(): Git {
    const store = Git.temporary(this.layout.objectFormat)
    this.borrowObjects(store.directory)
    return store
  }

  /** This store is no partial clone, so Git reports a missing object there and goes on. */
  readonly #blobStore = once(() => this.#newStore())

  #remoteFor(what: string): Remote {
    const { remote } = this.origin
    if (remote) return remote
    throw new UserError(
      `${what} is not in the checkout, which has no origin to fetch it from. ${FETCH_REMEDY}`,
    )
  }

  #checkFetched(what: string, result: RunResult): void {
    if (!result.ok)
      throw new UserError(`${what} could not be fetched: ${reasonOf(result)}. ${FETCH_REMEDY}`)
  }

  #checkOnline(what: string): void {
    if (this.#offline)
      throw new UserError(
        `${what} is not in this partial clone, and --offline forbids fetching it. Run without --offline, or clone without a filter.`,
      )
  }

  /**
   * Makes revisions of the origin readable here. Returns the repository that holds their history
   * and FETCH_HEAD.
   */
  async fetchCommits(
    revisions: string[],
    depth: number,
    what = `The commit ${revisions.join(' or ')}`,
  ): Promise<Git> {
    const remote = this.#remoteFor(what)
    const store = this.#newStore()
    // The owner of a partial clone does not want every file downloaded.
    const filter = this.origin.isPartial && !this.#offline ? ['--filter=blob:none'] : []
    const config = [...(remote.config ?? []), ['remote.origin.url', remote.address] as const]
    const args = [
      ...FETCH,
      ...filter,
      `--depth=${depth}`,
      '--end-of-options',
      'origin',
      ...revisions,
    ]
    this.#checkFetched(what, await store.run(args, { config }))
    return store
  }

  protected override fetchBlobs(entries: BlobEntry[]): Map<string, number> {
    const what = `The file ${entries[0]?.path}`
    this.#checkOnline(what)
    const remote = this.#remoteFor(what)
    const input = entries.map(({ id }) => `${id}\n`).join('')
    const args = [...FETCH, '--stdin', '--end-of-options', remote.address]
    this.#checkFetched(what, this.#blobStore().runSync(args, { ...remote, input }))
    const sizes = this.#blobStore().outputSync(['cat-file', '--batch-check'], { input }).toString()
    return new Map(
      [...sizes.matchAll(/^(\w+) blob (\d+)$/gm)].map(([, id = '', size]) => [id, Number(size)]),
    )
  }

  protected override async listFiles(args: string[]): Promise<string> {
    const direct = await this.run(args)
    if (direct.ok) return direct.stdout.toString()
    const env = {
      GIT_DIR: this.#blobStore().directory,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: this.layout.objectsDirectory,
    }
    const lackingBlobs = await this.run(args, { env })
    if (lackingBlobs.ok) return lackingBlobs.stdout.toString()
    // A treeless clone lacks the directories of other commits too.
    const commit = args.at(-1) ?? ''
    this.#checkOnline(`The content of ${commit}`)
    await this.fetchCommits([commit], 1)
    return this.text(args, { env })
  }
}

/**
 * In a `container:` job the workspace belongs to the runner's user, so Git will not discover a
 * repository there. The workflow made that checkout itself, so it is named outright, which also
 * suits a Git that reads safe.directory only from files.
 */
function jobCheckoutAround(directory: string): Environment {
  const workspace = process.env.GITHUB_WORKSPACE
  if (!workspace || !existsSync(workspace)) return {}
  const start = realpathSync(directory)
  const root = [start, ...ancestorsOf(start)].find((path) => existsSync(join(path, '.git')))
  return root && isWithin(root, realpathSync(workspace))
    ? { GIT_DIR: join(root, '.git'), GIT_WORK_TREE: root }
    : {}
}

function describe(directory: string, variables: Environment): Promise<RunResult> {
  const paths = ['--show-toplevel', '--git-path', 'index', '--git-path', 'objects']
  const facts = [
    '--show-object-format',
    '--is-shallow-repository',
    '--quiet',
    '--verify',
    'HEAD^{commit}',
  ]
  return new Git(directory, { ...NEVER_FETCH, ...variables }).run(['rev-parse', ...paths, ...facts])
}

const belongsToAnother = ({ stderr }: RunResult): boolean => stderr.includes('safe.directory')

export async function openRepository(
  given: string,
  options: CheckoutOptions = {},
): Promise<Checkout> {
  const start = resolve(given)
  let variables: Environment = {}
  let result = await describe(start, variables)
  if (belongsToAnother(result)) {
    variables = jobCheckoutAround(start)
    result = await describe(start, variables)
  }
  if (belongsToAnother(result))
    throw new UserError(
      `${start} belongs to another user. If you trust it, add it to Git's safe.directory.`,
    )
  // With no commit yet Git fails, but only after it has printed the rest.
  const [directory, index = '', objects = '', format, shallow, head] = result.stdout
    .toString()
    .split('\n')
  if (!directory)
    throw new UserError(
      `${start} is not a Git checkout. Run flux-plan inside the repository, or name it with --repo. In a workflow, run actions/checkout first.`,
    )
  const layout: Layout = {
    directory,
    indexFile: resolve(realpathSync(start), index),
    objectsDirectory: resolve(realpathSync(start), objects),
    objectFormat: format === 'sha256' ? 'sha256' : 'sha1',
    isShallow: shallow === 'true',
    head: head || undefined,
  }
  return new Checkout(layout, variables, options)
}

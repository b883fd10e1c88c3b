import { join } from 'node:path'
import { FileTree, type TreeFile } from '../files/tree.ts'
import { cached } from '../lib/memo.ts'
import { UserError } from '../system/errors.ts'
import {
  type Environment,
  inherited,
  lastLine,
  type RunResult,
  run,
  runSync,
} from '../system/process.ts'
import { temporaryDirectory } from '../system/temp-dirs.ts'
import { type BlobEntry, Blobs } from './blobs.ts'

// What Git needs to find its configuration, its helpers and the network. actions/checkout names its
// SSH key by RUNNER_TEMP.
const GIT_VARIABLES =
  /^(PATH|HOME|USER|TMPDIR|RUNNER_TEMP|XDG_\w+|SSH_AUTH_SOCK|SSL_CERT_\w+|(https?|all|no)_proxy|GH_\w+|GITHUB_TOKEN|GCM_\w+|GIT_(CONFIG\w*|SSH\w*|SSL\w*|ASKPASS|EXEC_PATH|CEILING_DIRECTORIES))$/i

export type GitConfig = readonly (readonly [string, string])[]
export type ObjectFormat = 'sha1' | 'sha256'

export interface GitOptions {
  env?: Environment
  input?: string
  /** Passed in the environment, where other users of the machine cannot read a token. */
  config?: GitConfig
}

function configVariables(config: GitConfig): Environment {
  const first = Number(process.env.GIT_CONFIG_COUNT ?? 0)
  const pairs = config.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ])
  return { ...Object.fromEntries(pairs), GIT_CONFIG_COUNT: String(first + config.length) }
}

/** Why Git failed. Its last lines are often general advice. */
export function reasonOf({ stderr }: RunResult): string {
  return (/^fatal: (.*)/m.exec(stderr)?.[1] ?? lastLine(stderr)).replace(/\.$/, '')
}

/** One Git repository, which is only ever read unless it is a temporary one. */
export class Git {
  readonly directory: string
  readonly #variables: Environment
  readonly #alternates: string[] = []
  readonly #files = new Map<string, TreeFile>()
  readonly #trees = new Map<string, Promise<FileTree>>()
  readonly #blobs = new Blobs({
    read: (ids) =>
      this.outputSync(['cat-file', '--batch', '--buffer'], { input: `${ids.join('\n')}\n` }),
    fetch: (entries) => this.fetchBlobs(entries),
  })

  /** `variables` are set for every command. */
  constructor(directory: string, variables: Environment = {}) {
    this.directory = directory
    this.#variables = {
      ...inherited(GIT_VARIABLES),
      GIT_TERMINAL_PROMPT: '0',
      GIT_OPTIONAL_LOCKS: '0',
      LC_ALL: 'C',
      ...variables,
    }
  }

  static temporary(objectFormat: ObjectFormat = 'sha1'): Git {
    const directory = temporaryDirectory('git')
    // Named outright, since safe.bareRepository may forbid finding it.
    const git = new Git(directory, { GIT_DIR: directory })
    git.outputSync(['init', '--quiet', '--bare', '--template=', `--object-format=${objectFormat}`])
    return git
  }

  /** Makes the objects of a temporary repository readable here. */
  borrowObjects(directory: string): void {
    this.#alternates.push(join(directory, 'objects'))
  }

  protected get borrowedDirectories(): readonly string[] {
    return this.#alternates
  }

  #environment({ env, config = [] }: GitOptions): Environment {
    const alternates = [...this.#alternates, env?.GIT_ALTERNATE_OBJECT_DIRECTORIES ?? []]
      .flat()
      .join(':')
    return {
      ...this.#variables,
      ...configVariables(config),
      ...env,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: alternates || undefined,
    }
  }

  run(args: readonly string[], options: GitOptions = {}): Promise<RunResult> {
    return run('git', ['-C', this.directory, ...args], {
      env: this.#environment(options),
      input: options.input,
    })
  }

  /** For what happens while a file is read, where nothing can be awaited. */
  runSync(args: readonly string[], options: GitOptions = {}): RunResult {
    return runSync('git', ['-C', this.directory, ...args], {
      env: this.#environment(options),
      input: options.input,
    })
  }

  outputSync(args: readonly string[], options: GitOptions = {}): Buffer {
    return this.#checked(args, this.runSync(args, options))
  }

  /** The trimmed output, or undefined if Git says no. */
  async tryText(args: readonly string[]): Promise<string | undefined> {
    const result = await this.run(args)
    return result.ok ? result.stdout.toString().trim() : undefined
  }

  async text(args: readonly string[], options: GitOptions = {}): Promise<string> {
    return this.#checked(args, await this.run(args, options))
      .toString()
      .trim()
  }

  #checked(args: readonly string[], result: RunResult): Buffer {
    if (!result.ok)
      throw new UserError(`git ${args[0]} failed in ${this.directory}: ${lastLine(result.stderr)}`)
    return result.stdout
  }

  /** Every setting in force, each with its scope, such as `global` or `local`. */
  settings(): { scope: string; key: string; value: string }[] {
    const listing = this.outputSync(['config', '--null', '--show-scope', '--list']).toString()
    // A key without a value is true.
    return [...listing.matchAll(/(\w+)\0([^\n\0]+)(?:\n([^\0]*))?\0/g)].map(
      ([, scope = '', key = '', value = 'true']) => ({ scope, key, value }),
    )
  }

  commitOf(revision: string): Promise<string | undefined> {
    return this.tryText([
      'rev-parse',
      '--quiet',
      '--verify',
      '--end-of-options',
      `${revision}^{commit}`,
    ])
  }

  protected fetchBlobs([entry]: BlobEntry[]): Map<string, number> {
    throw new UserError(`${entry?.path} is missing from the fetched repository. Run again.`)
  }

  /** `args` are a whole `ls-tree` command, whose last word is the revision. */
  protected listFiles(args: string[]): Promise<string> {
    return this.text(args)
  }

  /**
   * Lists a commit or a tree. A file that two revisions share is one object, so whatever is derived
   * from it is shared too.
   */
  tree(id: string, isOwn: boolean): Promise<FileTree> {
    return cached(this.#trees, `${id} ${isOwn}`, async () =>
      this.#parseTree(
        await this.listFiles(['ls-tree', '-r', '-l', '-z', '--full-tree', id]),
        isOwn,
      ),
    )
  }

  #parseTree(listing: string, isOwn: boolean): FileTree {
    const files: [string, TreeFile][] = []
    const dropped = new Map<string, string>()
    const submodules = new Map<string, string>()
    const fileOf = (id: string, path: string, size: string): TreeFile => {
      this.#blobs.add({ id, path, size: size === 'BAD' ? undefined : Number(size) })
      return { id, repoPath: isOwn ? path : undefined, read: () => this.#blobs.read(id, path) }
    }
    for (const [, mode, id = '', size = '', path = ''] of listing.matchAll(
      /(\d+) \w+ (\w+) +(\S+)\t([^\0]+)\0/g,
    )) {
      if (mode === '120000') dropped.set(path, 'it is a symbolic link, and Flux drops those')
      else if (mode === '160000') submodules.set(path, id)
      else
        files.push([
          path,
          cached(this.#files, `${id} ${isOwn} ${path}`, () => fileOf(id, path, size)),
        ])
    }
    return new FileTree(files, { dropped, submodules })
  }
}

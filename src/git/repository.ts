import { FileTree, type TreeFile } from '../files/tree.ts'
import { cached } from '../lib/memo.ts'
import { LimitError, UserError } from '../system/errors.ts'
import { inMiB, LIMITS } from '../system/limits.ts'
import { type Environment, inherited, lastLine, type RunResult, run, runSync } from '../system/process.ts'
import { temporaryDirectory } from '../system/temp-dirs.ts'

// What Git needs to find its configuration, its helpers and the network.
const GIT_VARIABLES =
  /^(PATH|HOME|USER|TMPDIR|XDG_\w+|SSH_AUTH_SOCK|SSL_CERT_\w+|(https?|all|no)_proxy|GH_\w+|GITHUB_TOKEN|GCM_\w+|GIT_(CONFIG\w*|SSH\w*|SSL\w*|ASKPASS|EXEC_PATH|CEILING_DIRECTORIES))$/i
const BATCH_BYTES = 64 * 1024 * 1024
const LIKELY_READ = /(\.ya?ml|(^|\/)(Kustomization|\.sourceignore))$/

export type GitConfig = readonly (readonly [string, string])[]

interface GitOptions {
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

/** One Git repository, which is only ever read unless it is a temporary one. */
export class Git {
  readonly directory: string
  readonly #alternates: string[] = []
  readonly #sizes = new Map<string, number>()
  readonly #blobs = new Map<string, Buffer>()
  readonly #files = new Map<string, TreeFile>()

  constructor(directory: string) {
    this.directory = directory
  }

  static async temporary(objectFormat: 'sha1' | 'sha256' = 'sha1'): Promise<Git> {
    const git = new Git(temporaryDirectory('git'))
    await git.text(['init', '--quiet', '--bare', '--template=', `--object-format=${objectFormat}`])
    return git
  }

  /** Makes the objects of another directory readable here. */
  borrowObjects(directory: string): void {
    this.#alternates.push(directory)
  }

  #environment({ env, config = [] }: GitOptions): Environment {
    const alternates = [...this.#alternates, env?.GIT_ALTERNATE_OBJECT_DIRECTORIES ?? []].flat().join(':')
    const fixed = { GIT_TERMINAL_PROMPT: '0', GIT_OPTIONAL_LOCKS: '0', LC_ALL: 'C' }
    return {
      ...inherited(GIT_VARIABLES),
      ...fixed,
      ...configVariables(config),
      ...env,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: alternates || undefined,
    }
  }

  run(args: readonly string[], options: GitOptions = {}): Promise<RunResult> {
    return run('git', ['-C', this.directory, ...args], { env: this.#environment(options), input: options.input })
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
    if (!result.ok) throw new UserError(`git ${args[0]} failed in ${this.directory}: ${lastLine(result.stderr)}`)
    return result.stdout
  }

  async configMatching(pattern: string): Promise<GitConfig> {
    const entries = ((await this.tryText(['config', '--null', '--get-regexp', pattern])) ?? '')
      .split('\0')
      .filter(Boolean)
    return entries.map((entry) => [entry.split('\n', 1)[0] as string, entry.slice(entry.indexOf('\n') + 1)])
  }

  commitOf(revision: string): Promise<string | undefined> {
    return this.tryText(['rev-parse', '--quiet', '--verify', '--end-of-options', `${revision}^{commit}`])
  }

  #read(id: string, path: string): Buffer {
    if ((this.#sizes.get(id) ?? 0) > LIMITS.fileBytes)
      throw new LimitError(
        `${path} is larger than ${inMiB(LIMITS.fileBytes)}. Split it, or leave it out with .sourceignore.`,
      )
    const args = ['cat-file', 'blob', id]
    return cached(this.#blobs, id, () =>
      this.#checked(args, runSync('git', ['-C', this.directory, ...args], { env: this.#environment({}) })),
    )
  }

  /** Lists a revision. A file that two revisions share is one object, so whatever is derived from it is shared too. */
  async tree(revision: string, isOwn: boolean): Promise<FileTree> {
    const files: [string, TreeFile][] = []
    const dropped = new Map<string, string>()
    const submodules = new Map<string, string>()
    const args = ['ls-tree', '-r', '-l', '-z', '--full-tree', revision]
    for (const entry of this.#checked(args, await this.run(args))
      .toString()
      .split('\0')) {
      const tab = entry.indexOf('\t')
      if (tab < 0) continue
      const path = entry.slice(tab + 1)
      const [mode, , id = '', size] = entry.slice(0, tab).split(/ +/)
      if (mode === '120000') dropped.set(path, 'it is a symbolic link, and Flux drops those')
      else if (mode === '160000') submodules.set(path, id)
      else {
        this.#sizes.set(id, Number(size))
        files.push([
          path,
          cached(this.#files, `${id} ${path}`, () => ({
            id,
            repoPath: isOwn ? path : undefined,
            read: () => this.#read(id, path),
          })),
        ])
      }
    }
    return new FileTree(files, { dropped, submodules })
  }

  /** Reads files with one process instead of one each. By default, those that discovery will look at. */
  async preload(
    trees: readonly FileTree[],
    isWanted: (path: string) => boolean = (path) => LIKELY_READ.test(path),
  ): Promise<void> {
    const wanted = trees.flatMap((tree) =>
      [...tree.files].filter(([path]) => isWanted(path)).map(([, file]) => file.id),
    )
    const pending = [...new Set(wanted)].filter(
      (id) => !this.#blobs.has(id) && (this.#sizes.get(id) ?? Infinity) <= LIMITS.fileBytes,
    )
    while (pending.length > 0) {
      let bytes = 0
      const full = pending.findIndex((id) => {
        bytes += this.#sizes.get(id) ?? 0
        return bytes > BATCH_BYTES
      })
      await this.#readBatch(pending.splice(0, full < 0 ? pending.length : full + 1))
    }
  }

  async #readBatch(ids: string[]): Promise<void> {
    const args = ['cat-file', '--batch', '--buffer']
    const output = this.#checked(args, await this.run(args, { input: `${ids.join('\n')}\n` }))
    let offset = 0
    for (const id of ids) {
      const start = output.indexOf(10, offset) + 1
      const size = Number(output.toString('latin1', offset, start).split(' ')[2])
      if (Number.isNaN(size))
        throw new UserError(
          `The Git object ${id} is missing from ${this.directory}. Fetch or clone the repository again.`,
        )
      this.#blobs.set(id, output.subarray(start, start + size))
      offset = start + size + 1
    }
  }
}

import assert from 'node:assert/strict'
import { join } from 'node:path'
import { execute, newDirectory, output, ROOT, writeTree } from './programs.ts'

export const CLI = join(ROOT, 'dist/cli.js')

export class Repository {
  directory = newDirectory()
  env = {}

  git(...args) {
    return output('git', args, { cwd: this.directory }).then((text) => text.trim())
  }

  /** A file whose content is null is removed. */
  async commit(files) {
    writeTree(this.directory, files)
    await this.git('add', '--all', '--force')
    await this.git('commit', '--quiet', '--allow-empty', '--message', 'commit')
    return this.git('rev-parse', 'HEAD')
  }

  /** A test that is about validation asks for it with `--validate`. */
  cli(command, ...rest) {
    const args = [command, ...(command === 'diff' ? ['--validate=off'] : []), ...rest].filter(
      Boolean,
    )
    return execute(process.execPath, [CLI, ...args], { cwd: this.directory, env: this.env })
  }

  async plan(...args) {
    const { status, stdout, stderr } = await this.cli('diff', '--format', 'json', ...args)
    if (!stdout) throw new Error(`no plan: ${stderr}`)
    const plan = JSON.parse(stdout)
    assert.equal(status, plan.errors.length > 0 ? 2 : plan.changes.length > 0 ? 1 : 0)
    return plan
  }
}

/** A repository with `base` on main, and `head` on top of it on a branch. */
export async function pullRequest(base, head = {}) {
  const repository = new Repository()
  await repository.git('init', '--quiet')
  await repository.commit(base)
  await repository.git('checkout', '--quiet', '-b', 'change')
  await repository.commit(head)
  return repository
}

export const planOf = async (base, head, ...args) => (await pullRequest(base, head)).plan(...args)

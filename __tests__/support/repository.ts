import { join } from 'node:path'
import { expect } from 'vitest'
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

  cli(...args) {
    return execute(process.execPath, [CLI, ...args], { cwd: this.directory, env: this.env })
  }

  async plan(...args) {
    const { status, stdout, stderr } = await this.cli('diff', '--format', 'json', ...args)
    if (!stdout) throw new Error(`no plan: ${stderr}`)
    const plan = JSON.parse(stdout)
    expect(status).toBe(plan.errors.length > 0 ? 2 : plan.changes.length > 0 ? 1 : 0)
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

/** A plan in a form that one assertion can cover whole, so that nothing unexpected goes unnoticed. */
export function outline(plan) {
  const problems = (level) => plan[level].map(({ code }) => `${level}: ${code}`)
  return [
    ...plan.changes.map(({ action, id, cause }) => `${action} ${id}${cause === 'change' ? '' : ' (existing drift)'}`),
    ...plan.untouched.map(({ id, reason }) => `untouched ${id}: ${reason}`),
    ...['errors', 'warnings', 'unchecked'].flatMap(problems),
  ].sort()
}

export const expectPlan = (plan, ...expected) =>
  expect(outline(plan), JSON.stringify([plan.errors, plan.warnings, plan.unchecked])).toEqual(expected.sort())

export const changeTo = (plan, id) => plan.changes.find((change) => change.id === id)
export const fieldsOf = (plan, id) =>
  Object.fromEntries(changeTo(plan, id).fields.map(({ path, before, after }) => [path, [before, after]]))

/** Fails if any eight characters of a secret, plain or in base64 at any alignment, are in the text. */
export function expectNoTrace(text, secrets) {
  for (const secret of secrets) {
    const forms = [
      secret,
      secret.toUpperCase(),
      ...[0, 1, 2].map((skip) => Buffer.from(secret.slice(skip)).toString('base64').slice(0, -4)),
    ]
    const pieces = forms
      .flatMap((form) => Array.from({ length: Math.max(1, form.length - 7) }, (_, at) => form.slice(at, at + 8)))
      .filter((piece) => piece.length >= 6)
    expect(
      pieces.filter((piece) => text.includes(piece)),
      `${secret} in ${text}`,
    ).toEqual([])
  }
}

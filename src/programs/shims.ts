import { readFileSync, realpathSync, statSync } from 'node:fs'
import { basename } from 'node:path'
import { inherited, run } from '../system/process.ts'
import { findOnPath, isProgram } from './path.ts'

const LONGEST_SCRIPT = 64 * 1024
const MANAGER_VARIABLES = /^(PATH|HOME|USER|XDG_\w+|MISE_\w+|ASDF_\w+|AQUA_\w+)$/
// A version manager obeys the settings of the current directory, by which a pull request could name
// a program of its own.
const OUTSIDE_THE_CHECKOUT = '/'
// These run with no HOME and no PATH of the user's.
const RUN_BARE = /^(kustomize|helm)$/

function scriptAt(path: string): string | undefined {
  const text = statSync(path).size <= LONGEST_SCRIPT ? readFileSync(path, 'utf8') : ''
  return text.startsWith('#!') ? text : undefined
}

async function askManager(
  manager: string | undefined,
  ...args: string[]
): Promise<string | undefined> {
  if (!manager) return undefined
  const { ok, stdout } = await run(manager, ['which', ...args], {
    cwd: OUTSIDE_THE_CHECKOUT,
    env: inherited(MANAGER_VARIABLES),
  })
  const path = stdout.toString().trim()
  return ok && isProgram(path) ? path : undefined
}

async function needsUserEnvironment(script: string): Promise<boolean> {
  const cwd = OUTSIDE_THE_CHECKOUT
  if ((await run(script, ['version'], { cwd })).ok) return false
  return (await run(script, ['version'], { cwd, env: inherited(MANAGER_VARIABLES) })).ok
}

/**
 * The program itself, where the path is a shim of mise, asdf or aqua. Undefined for a shim that
 * leads to none.
 */
export async function behindShim(path: string): Promise<string | undefined> {
  const name = basename(path)
  const target = realpathSync(path)
  if (basename(target) === 'mise')
    return (await askManager(target, name)) ?? askManager(target, name, `--tool=${name}@latest`)
  if (basename(target) === 'aqua-proxy') return askManager(findOnPath('aqua'), name)
  const script = scriptAt(path)
  if (script === undefined) return path
  if (script.includes('# asdf-plugin:')) return askManager(findOnPath('asdf'), name)
  return RUN_BARE.test(name) && (await needsUserEnvironment(path)) ? undefined : path
}

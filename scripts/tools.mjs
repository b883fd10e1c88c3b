// Gets the real programs that the demo and the tests run. It needs no npm package.
import { spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { basename, delimiter, join } from 'node:path'

export const ROOT = join(import.meta.dirname, '..')
export const TOOLS = join(ROOT, '.tools')

/** Each program, with its package on conda-forge. */
export const PACKAGES = {
  kustomize: 'kustomize=5.8.1',
  helm: 'kubernetes-helm',
  'kube-apiserver': 'kubernetes-server=1.34',
  kubectl: 'kubernetes-client=1.34',
  etcd: 'etcd',
  flux: 'flux=2.8',
  sops: 'go-sops',
  'age-keygen': 'age',
  act: 'act',
  actionlint: 'actionlint',
  conftest: 'conftest',
  crane: 'crane',
  mise: 'mise',
  minio: 'minio-server',
  gitea: 'gitea',
  'pre-commit': 'pre-commit',
}

process.env.PATH = [join(TOOLS, 'conda', 'bin'), join(TOOLS, 'bin'), process.env.PATH].join(
  delimiter,
)

export const isInstalled = (program) =>
  process.env.PATH.split(delimiter).some((directory) => existsSync(join(directory, program)))

export function runOrExit(program, args, options = {}) {
  const { status } = spawnSync(program, args, { cwd: ROOT, stdio: 'inherit', ...options })
  if (status !== 0) process.exit(status ?? 1)
}

/**
 * Installs what is missing with micromamba, mamba or conda, if there is one. Returns what is still
 * missing.
 */
export function installFromConda(programs) {
  const missing = programs.filter((program) => !isInstalled(program))
  const manager = ['micromamba', 'mamba', 'conda'].find(isInstalled)
  if (manager && missing.length > 0) {
    console.error(`Installing ${missing.join(', ')} into .tools/ with ${manager}`)
    const prefix = join(TOOLS, 'conda')
    const args = [
      existsSync(join(prefix, 'conda-meta')) ? 'install' : 'create',
      '--yes',
      '--quiet',
      '--prefix',
      prefix,
      '--override-channels',
      '--channel',
      'conda-forge',
    ]
    spawnSync(manager, [...args, ...missing.map((program) => PACKAGES[program])], {
      stdio: ['ignore', 'ignore', 'inherit'],
    })
  }
  return missing.filter((program) => !isInstalled(program))
}

/**
 * Where the machine allows it, the command gets a network of its own with nothing in it but
 * loopback.
 */
export function runIsolated(command) {
  const canIsolate = spawnSync('unshare', ['--net', 'ip', 'link', 'set', 'lo', 'up']).status === 0
  const [program, ...args] = canIsolate
    ? ['unshare', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...command]
    : command
  runOrExit(program, args)
}

/**
 * Node 20 cannot run TypeScript. The bundle lies two folders deep, as the test helpers that it may
 * hold expect.
 */
export async function bundleScript(path) {
  const { build } = await import('rolldown')
  const file = join(TOOLS, 'scripts', `${basename(path, '.ts')}.mjs`)
  await build({ cwd: ROOT, input: path, platform: 'node', output: { file, codeSplitting: false } })
  return file
}

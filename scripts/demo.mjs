// Plans the example pull request: examples/pull-request/ laid over examples/fleet/. Arguments go to `flux-plan diff`.
import { execFileSync, spawnSync } from 'node:child_process'
import { cpSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { installFromConda, ROOT } from './tools.mjs'

// Without a conda, flux-plan downloads these by itself.
installFromConda(['kustomize', 'helm'])

const repository = mkdtempSync(join(tmpdir(), 'flux-plan-demo-'))
const git = (...args) =>
  execFileSync(
    'git',
    [
      '-c',
      'user.name=demo',
      '-c',
      'user.email=demo@example.invalid',
      '-c',
      'commit.gpgSign=false',
      ...args,
    ],
    { cwd: repository },
  )
function commit(folder, branch) {
  cpSync(join(ROOT, 'examples', folder), repository, { recursive: true })
  git('checkout', '--quiet', '-b', branch)
  git('add', '--all')
  git('commit', '--quiet', '--no-verify', '--message', folder)
}

try {
  git('init', '--quiet')
  commit('fleet', 'main')
  commit('pull-request', 'change')
  const args = [
    join(ROOT, 'dist/cli.js'),
    'diff',
    '--repo',
    repository,
    '--base',
    'main',
    ...process.argv.slice(2),
  ]
  // Status 1 means "there are changes", which is what the demo is for.
  process.exitCode = spawnSync(process.execPath, args, { stdio: 'inherit' }).status === 1 ? 0 : 2
} finally {
  rmSync(repository, { recursive: true, force: true })
}

// Plans the example pull request: examples/pull-request/ laid over examples/fleet/. With --mistake,
// examples/mistake/ is laid over both. Other arguments go to `flux-plan diff`.
import { execFileSync, spawnSync } from 'node:child_process'
import { cpSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { installFromConda, ROOT } from './tools.mjs'

// Without a conda, flux-plan downloads these by itself.
installFromConda(['kustomize', 'helm', 'etcd', 'kube-apiserver'])

const hasMistake = process.argv.includes('--mistake')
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
  if (hasMistake) commit('mistake', 'mistake')
  const args = [
    join(ROOT, 'dist/cli.js'),
    'diff',
    '--repo',
    repository,
    '--base',
    'main',
    ...process.argv.slice(2).filter((argument) => argument !== '--mistake'),
  ]
  const { status } = spawnSync(process.execPath, args, { stdio: 'inherit' })
  if (!hasMistake)
    console.error('\nTo see an API server refuse a manifest: npm run demo -- --mistake')
  // Status 1 means that there are changes, and status 2 that there are errors.
  process.exitCode = status === (hasMistake ? 2 : 1) ? 0 : 2
} finally {
  rmSync(repository, { recursive: true, force: true })
}

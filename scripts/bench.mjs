// Runs the benchmark. Usage: npm run bench -- [--real DIR] [--only NAME]... [--runs N]
import { join } from 'node:path'
import { bundleScript, installFromConda, runIsolated, runOrExit } from './tools.mjs'

const missing = installFromConda(['kustomize', 'helm', 'flux', 'etcd', 'kube-apiserver', 'kubectl'])
if (missing.length > 0) {
  console.error(`The benchmark needs ${missing.join(', ')}. Install them, or install micromamba.`)
  process.exit(1)
}
runOrExit(process.execPath, ['scripts/build.mjs'])
await bundleScript(join('bench', 'bare-server.ts'))
runIsolated([
  process.execPath,
  await bundleScript(join('bench', 'main.ts')),
  ...process.argv.slice(2),
])

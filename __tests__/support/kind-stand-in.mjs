#!/usr/bin/env node
// Stands in for kind, which needs Docker. It holds callers to the real command line, and hands back the real
// API server whose kubeconfig is in KIND_STAND_IN/server.
import {
  appendFileSync,
  copyFileSync,
  existsSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { parse } from 'yaml'

// Few patch versions have a node image, and 1.36.0 is not among them.
const PUBLISHED = ['1.33.12', '1.34.0', '1.36.1']

const home = process.env.KIND_STAND_IN
const string = { type: 'string' }
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { name: string, config: string, kubeconfig: string, image: string },
})
const command = positionals.join(' ')
const marker = join(home, `cluster-${values.name}`)

function demand(condition, message) {
  if (condition) return
  console.error(`ERROR: ${message}`)
  process.exit(1)
}

demand(
  ['create cluster', 'delete cluster'].includes(command),
  `unknown command "${command}" for "kind"`,
)
demand(/^[a-z0-9.-]{1,50}$/.test(values.name ?? ''), 'invalid cluster name')
demand(values.kubeconfig, "without --kubeconfig, the user's own would be edited")
const config = values.config && parse(readFileSync(values.config, 'utf8'))
appendFileSync(join(home, 'calls'), `${JSON.stringify({ command, ...values, config })}\n`)

if (command === 'delete cluster') rmSync(marker, { force: true })
else {
  demand(!existsSync(marker), 'node(s) already exist for a cluster with the name')
  demand(
    config.kind === 'Cluster' && config.apiVersion === 'kind.x-k8s.io/v1alpha4',
    'unknown apiVersion or kind',
  )
  demand(
    Object.keys(config).every((key) =>
      /^(kind|apiVersion|networking|nodes|kubeadmConfigPatches)$/.test(key),
    ),
    'unable to decode config',
  )
  demand(
    config.kubeadmConfigPatches.every((patch) => parse(patch).kind && !parse(patch).apiVersion),
    'a patch would not match every kubeadm version',
  )
  demand(
    !values.image || PUBLISHED.some((version) => values.image === `kindest/node:v${version}`),
    `failed to create cluster: failed to pull image "${values.image}"`,
  )
  writeFileSync(marker, '')
  demand(
    existsSync(join(home, 'server')),
    'failed to create cluster: failed to list nodes: docker is not running',
  )
  copyFileSync(join(home, 'server'), values.kubeconfig)
  if (existsSync(join(home, 'slow'))) setTimeout(() => {}, 60_000)
}

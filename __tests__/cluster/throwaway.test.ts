import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, it } from 'vitest'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { expectPlan } from '../support/assertions.ts'
import { configMap, deployment, fleet, object, yaml } from '../support/manifests.ts'
import { newDirectory, output, ROOT, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const EDIT = 'drifted ConfigMap/default/page'
const page = (key) => ({ 'apps/page.yaml': yaml(configMap('default/page', { key })) })
const anEdit = () => pullRequest({ ...fleet(), ...page('old') }, page('new'))

suite('the sandbox', SERVER_TOOLS, () => {
  it('takes the nearest release of the minor version that is asked for, and says so', async () => {
    const [, minor, patch] = /v(\d+\.\d+)\.(\d+)/.exec(
      await output('kube-apiserver', ['--version']),
    )
    const asked = ['--target', 'sandbox', '--offline', '--kubernetes-version', `${minor}.99`]
    const plan = await (await anEdit()).plan(...asked)
    expectPlan(plan, EDIT, 'warnings: nearest-version')
    expect([plan.clusters[0].target, plan.warnings[0].message]).toEqual([
      'sandbox',
      expect.stringContaining(`${minor}.${patch}`),
    ])
  })
})

suite('kind, with a stand-in for its command', SERVER_TOOLS, () => {
  const server = new ApiServer()
  beforeAll(() => server.start({ withFlux: false }))

  async function planOnKind(repository, ...args) {
    const home = writeTree(newDirectory(), {
      server: readFileSync(server.admin),
      'bin/kind': { linkTo: join(ROOT, '__tests__/support/kind-stand-in.mjs') },
    })
    repository.env = { PATH: `${home}/bin:${process.env.PATH}`, KIND_STAND_IN: home }
    const plan = await repository.plan('--target', 'kind', ...args)
    const calls = readFileSync(join(home, 'calls'), 'utf8').trim().split('\n')
    return {
      plan,
      images: calls.flatMap((line) => JSON.parse(line).image?.replace('kindest/node:v', '') ?? []),
    }
  }

  it.each([
    ['1.36', ['1.36.1'], []],
    ['1.33.5', ['1.33.5', '1.33.12'], ['warnings: nearest-version']],
    ['1.99', ['1.99.0', '1.99.1'], ['errors: cluster-unreachable']],
  ])('looks for a published node image of %s', async (asked, tried, findings) => {
    const { plan, images } = await planOnKind(await anEdit(), '--kubernetes-version', asked)
    expectPlan(plan, EDIT, ...findings)
    expect(images).toEqual(tried)
  })

  it("does not hold a repository's CoreDNS and StorageClass against kind's own", async () => {
    const dns = (labels) =>
      deployment(
        'kube-system/coredns',
        {},
        {
          selector: { matchLabels: labels },
          template: {
            metadata: { labels },
            spec: { containers: [{ name: 'coredns', image: 'coredns:1' }] },
          },
        },
      )
    const storage = (provisioner) =>
      object('storage.k8s.io/v1', 'StorageClass', 'standard', { provisioner })
    await server.apply(
      [dns({ 'k8s-app': 'kube-dns' }), storage('rancher.io/local-path')],
      'kubeadm',
    )
    const repository = await pullRequest(
      { ...fleet(), ...page('old') },
      { 'apps/own.yaml': yaml(dns({ app: 'dns' }), storage('ebs.csi.aws.com')) },
    )
    expectPlan(
      (await planOnKind(repository)).plan,
      'created Deployment/kube-system/coredns',
      'created StorageClass/standard',
    )
  })
})

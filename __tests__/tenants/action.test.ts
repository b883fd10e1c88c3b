import { expect, it } from 'vitest'
import { FakeGitHub } from '../support/fake-github.ts'
import { bootstrap, configMap, declare, kustomization, yaml } from '../support/manifests.ts'
import { pullRequest } from '../support/repository.ts'
import { pullRequestEvent, runAction } from '../support/runner.ts'
import { suite } from '../support/suite.ts'
import {
  clusterOf,
  repositoryWith,
  tenantKustomization,
  tenantSource,
  tides,
} from '../support/tenants.ts'

suite('the action', ['kustomize'], () => {
  it("links a fleet's line to the fleet, and puts no review comment on it", async () => {
    const tenant = await pullRequest(tides({ high: 'dawn' }), { deploy: null })
    const reading = [tenantSource({ url: `file://${tenant.directory}` }), tenantKustomization()]
    const fleet = await repositoryWith(
      clusterOf('prod', reading),
      'git@github.com:acme/clusters.git',
    )
    const github = await new FakeGitHub().start(tenant)
    const { status, stdout } = await runAction(github, { inputs: { fleet: fleet.directory } })
    const commit = await fleet.git('rev-parse', 'HEAD')
    expect(status).toBe(1)
    expect(github.comments[0].body).toContain(
      `https://github.com/acme/clusters/blob/${commit}/clusters/prod/harbor.yaml`,
    )
    expect(github.reviewComments).toEqual([])
    expect(stdout).not.toContain('file=clusters')
  })

  it('plans a cluster only in a pull request into the branch that it follows', async () => {
    const page = (key) => ({ 'apps/page.yaml': yaml(configMap('shop/page', { key })) })
    const repository = await pullRequest({}, {})
    const url = `file://${repository.directory}`
    await repository.git('checkout', '--quiet', 'main')
    await repository.commit({
      ...bootstrap('clusters/prod', { url, ref: { branch: 'production' } }),
      ...declare(kustomization('apps')),
      ...page('old'),
    })
    await repository.git('branch', 'production')
    await repository.git('checkout', '--quiet', '-B', 'change')
    await repository.commit(page('new'))
    const github = await new FakeGitHub().start(repository)
    const into = async (branch) =>
      runAction(github, { payload: await pullRequestEvent(repository, branch) })
    const intoMain = await into('main')
    expect(intoMain.outputs['has-changes']).toBe('false')
    expect(intoMain.summary).toMatch(/does not reach `clusters\/prod`.*branch production/)
    expect((await into('production')).outputs['has-changes']).toBe('true')
  })
})

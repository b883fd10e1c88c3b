import { readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { startCacheService } from '../support/fake-cache-service.ts'
import { FakeGitHub } from '../support/fake-github.ts'
import { configMap, fleet, yaml } from '../support/manifests.ts'
import { newDirectory, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { startAction } from '../support/runner.ts'
import { suite } from '../support/suite.ts'

const page = (key) => ({ 'apps/page.yaml': yaml(configMap('shop/page', { key })) })

suite("the action's cache", ['kustomize', 'tar'], () => {
  async function runJob(env, inputs) {
    const repository = await pullRequest({ ...fleet(), ...page('old') }, page('new'))
    const github = await new FakeGitHub().start(repository)
    const action = await startAction(github, { env, inputs })
    const { status, stdout } = await action.result
    await action.post()
    expect(status).toBe(0)
    expect(stdout).toContain('ConfigMap/shop/page')
  }

  it('carries the shared folder alone to the next job, and saves only what has changed', async () => {
    const service = await startCacheService()
    const cache = writeTree(newDirectory(), { 'private/chart': 'mine', 'tools/helm': 'program' })
    const env = { ...service.env, FLUX_PLAN_CACHE: cache }
    await runJob(env)
    const saved = readdirSync(join(cache, 'shared'))
    expect(saved.length).toBeGreaterThan(1)

    rmSync(cache, { recursive: true })
    await runJob(env)
    expect(readdirSync(cache)).toEqual(['shared'])
    expect(readdirSync(join(cache, 'shared'))).toEqual(saved)
    expect(service.entries).toMatchObject([{ isFinal: true }])
    expect(service.requests.map(({ url }) => url.split('/').at(-1)).slice(-2)).toEqual([
      'GetCacheEntryDownloadURL',
      '0?sig=signed',
    ])
  })

  it('fails nothing when the service refuses, and is not used under "cache: false"', async () => {
    const service = await startCacheService()
    await runJob({ ...service.env, FLUX_PLAN_CACHE: newDirectory() }, { cache: 'false' })
    expect(service.requests).toEqual([])
    await runJob({ ...service.env, ACTIONS_RUNTIME_TOKEN: 'old', FLUX_PLAN_CACHE: newDirectory() })
    expect([service.requests.length, service.entries]).toEqual([2, []])
  })
})

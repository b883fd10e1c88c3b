import { expect, it } from 'vitest'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { configMap, fleet, yaml } from '../support/manifests.ts'
import { runAction } from '../support/runner.ts'
import { suite } from '../support/suite.ts'
import { githubFor } from '../support/workflows.ts'

suite('the input kubeconfig', SERVER_TOOLS, () => {
  it('takes the one line of JSON that the docs advise, and shows none of it', async () => {
    const server = await new ApiServer().start()
    const view = await server.kubectl('config', 'view', '--minify', '--flatten', '-o', 'json')
    const kubeconfig = JSON.stringify(JSON.parse(view))
    const page = (key) => ({ 'apps/page.yaml': yaml(configMap('flux-system/page', { key })) })
    const github = await githubFor({ ...fleet(), ...page('old') }, page('new'))
    const { stdout, summary, outputs } = await runAction(github, {
      inputs: { kubeconfig, format: 'json' },
    })
    expect([outputs.errors, stdout]).toEqual(['0', expect.stringContaining('"target": "cluster"')])
    expect(kubeconfig).toContain('admin-token')
    expect(stdout + summary).not.toContain('admin-token')
  })
})

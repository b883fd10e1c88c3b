import { readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { expect, it } from 'vitest'
import { deployment, fleet, yaml } from '../support/manifests.ts'
import { execute, newDirectory, ROOT, writeTree } from '../support/programs.ts'
import { CLI, pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const page = readFileSync(join(ROOT, 'docs/reference/configuration.md'), 'utf8').split(
  '## Other policies',
)[1]
const block = (language) => page.split(`\`\`\`${language}\n`)[1].split('```')[0]
const app = (name, image) => ({
  [`apps/${name}.yaml`]: yaml(deployment(`shop/${name}`, { image })),
})

suite('the conftest recipe in the docs', ['kustomize', 'conftest'], () => {
  it('passes an allowed change, and fails for its policy and for an error of the plan', async () => {
    const bin = writeTree(newDirectory(), { 'flux-plan': { linkTo: CLI } })
    const base = {
      ...fleet(),
      ...app('web', 'web:1'),
      ...app('old', 'old:1'),
      'policy/images.rego': block('rego'),
    }
    const repository = await pullRequest(base)
    const check = async (files) => {
      await repository.commit(files)
      const env = { PATH: [bin, process.env.PATH].join(delimiter) }
      return execute('bash', ['-c', block('sh')], { cwd: repository.directory, env })
    }
    expect(
      await check({ ...app('web', 'registry.example.org/web:2'), 'apps/old.yaml': null }),
    ).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('1 passed'),
    })
    const denied = await check({ ...app('web', 'web:2'), ...app('new', 'new:1') })
    expect([
      denied.status,
      denied.stdout.match(/Deployment\S+ in \S+ uses [\w:]+/g).sort(),
    ]).toEqual([
      1,
      [
        'Deployment/shop/new in clusters/prod uses new:1',
        'Deployment/shop/web in clusters/prod uses web:2',
      ],
    ])
    expect(await check({ 'apps/broken.yaml': 'a: [' })).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('0 failures'),
    })
  })
})

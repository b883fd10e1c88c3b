import { join } from 'node:path'
import { expect, it } from 'vitest'
import { parseImage } from '../../src/checks/image-not-found.ts'
import { expectFindings, findingsOf, linesOf } from '../support/findings.ts'
import { deployment, fleet, namespace, yaml } from '../support/manifests.ts'
import { newDirectory, output, serve, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { startRegistry } from '../support/servers.ts'
import { suite } from '../support/suite.ts'

const CODE = 'image-not-found'

it.each([
  ['nginx', 'oci://docker.io/nginx', 'latest'],
  ['acme/web:1.2', 'oci://docker.io/acme/web', '1.2'],
  ['localhost/web', 'oci://localhost/web', 'latest'],
  ['registry.example:5000/a/b', 'oci://registry.example:5000/a/b', 'latest'],
  ['registry.example/a:1@sha256:ab', 'oci://registry.example/a', 'sha256:ab'],
])('reads the image %s', (image, url, reference) => {
  expect(parseImage(image)).toEqual({ url, reference })
})

suite(CODE, ['kustomize', 'crane', 'tar'], () => {
  it('asks only when told to, only of new images, and tells an absence from a refusal', async () => {
    const host = await startRegistry()
    const cwd = writeTree(newDirectory(), { file: 'content' })
    await output('tar', ['cf', 'layer.tar', 'file'], { cwd })
    await output('crane', [
      'append',
      '--new_layer',
      join(cwd, 'layer.tar'),
      '--new_tag',
      `${host}/web:1`,
    ])
    const locked = await serve((_, response) => response.writeHead(403).end())
    const old = deployment('shop/old', { image: `${host}/gone:1` })
    const head = {
      'apps/all.yaml': yaml(
        { ...old, spec: { ...old.spec, replicas: 2 } },
        deployment('shop/good', { image: `${host}/web:1` }),
        deployment('shop/bad', { image: `${host}/web:2` }),
        deployment('shop/local', { image: `${host}/local:1`, imagePullPolicy: 'Never' }),
        deployment('shop/private', { image: `${locked.host}/web:1` }),
      ),
    }
    const repository = await pullRequest(
      { ...fleet({}, namespace('shop')), 'apps/all.yaml': yaml(old) },
      head,
    )

    expectFindings(await repository.plan(), CODE)
    expect(locked.requests).toEqual([])

    const plan = await repository.plan('--check-images')
    expectFindings(plan, CODE, /^errors Deployment\/shop\/bad: The registry has no image .*web:2/)
    expect(linesOf(plan, CODE, head)).toEqual([`image: ${host}/web:2`])
    expect(findingsOf(plan, 'fetch-failed')).toMatchObject([
      { level: 'unchecked', id: 'Deployment/shop/private' },
    ])
  })
})

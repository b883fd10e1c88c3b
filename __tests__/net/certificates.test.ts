import { readFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { expectPlan } from '../support/assertions.ts'
import { configMap, fleet, yaml } from '../support/manifests.ts'
import { newDirectory, output, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

suite('a server with a private authority', ['kustomize', 'openssl'], () => {
  const folder = newDirectory()
  const own = {}

  beforeAll(async () => {
    const request =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=own -addext subjectAltName=IP:127.0.0.1'
    await output('openssl', request.split(' '), { cwd: folder })
    const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(folder, name), 'utf8'))
    writeTree(folder, { 'certs/own.pem': cert.replaceAll('\n', '\r\n'), 'certs/inner/other': '' })
    own.server = createServer({ key, cert }, (_, response) =>
      response.end(yaml(configMap('shop/far'))),
    )
    await new Promise((resolve) => own.server.listen(0, '127.0.0.1', resolve))
    const reading = (...resources) => ({
      'apps/kustomization.yaml': yaml({ resources: ['page.yaml', ...resources] }),
    })
    own.repository = await pullRequest(
      { ...fleet(), ...reading(), 'apps/page.yaml': yaml(configMap('shop/page')) },
      reading(`https://127.0.0.1:${own.server.address().port}/far.yaml`),
    )
  })
  afterAll(() => own.server.close().closeAllConnections())

  const planWith = (env) => Object.assign(own.repository, { env }).plan()

  it.each([
    { SSL_CERT_FILE: join(folder, 'cert') },
    { SSL_CERT_DIR: `${join(folder, 'absent')}:${join(folder, 'certs')}` },
    { NODE_EXTRA_CA_CERTS: join(folder, 'cert') },
  ])('is trusted through %o', async (env) =>
    expectPlan(await planWith(env), 'created ConfigMap/shop/far'),
  )

  it('is not trusted otherwise', async () => {
    const { unchecked } = await planWith({ SSL_CERT_FILE: join(folder, 'absent') })
    expect(unchecked).toMatchObject([{ message: expect.stringContaining('self-signed') }])
  })
})

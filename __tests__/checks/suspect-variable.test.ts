import { expect, it } from 'vitest'
import { expectFindings, externalSecret, linesOf } from '../support/findings.ts'
import {
  configMap,
  fleet,
  kustomization,
  namespace,
  policy,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const CODE = 'suspect-variable'
const script = (name, text, rest) =>
  configMap(`shop/${name}`, { 'run.sh': `set -e\n${text}\n` }, rest)

suite(CODE, ['kustomize'], () => {
  it('finds what Flux blanks, and not what is escaped, has a default, is exempt or was blank before', async () => {
    const base = {
      ...fleet({ postBuild: { substitute: { DOMAIN: 'shop.example' } } }, namespace('shop')),
      'apps/old.yaml': yaml(script('old', 'echo ${SUFFIX}')),
    }
    const head = {
      'apps/new.yaml': yaml(
        script('a', 'ls ${scratch}/old\nping ${DOMIAN}'),
        script('b', 'echo $${escaped} $bare ${unset:-none} ${DOMAIN} ${SUFFIX}'),
        script('c', 'echo ${exempt}', policy('substitute', 'disabled')),
      ),
    }
    const plan = await planOf(base, head, '--flux-version', '2.8')
    expectFindings(
      plan,
      CODE,
      /DOMIAN.*Did you mean \$\{DOMAIN\}\?/,
      /No source defines \$\{scratch\}.*write \$\$\{scratch\}/,
    )
    expect(linesOf(plan, CODE, head)).toEqual(['ls ${scratch}/old', 'ping ${DOMIAN}'])
  })

  it('beside an unread source, finds only what nothing uses or puts there', async () => {
    const reads = variablesFrom('Secret', 'site')
    const base = {
      ...fleet(reads, namespace('shop'), kustomization('other', reads)),
      'apps/note.yaml': yaml(configMap('shop/note')),
      'other/all.yaml': yaml(
        script('old', 'echo ${DOMAIN} $${scratch}'),
        externalSecret('flux-system/site', { data: [{ secretKey: 'TOKEN' }] }),
      ),
    }
    const plan = await planOf(base, {
      'apps/new.yaml': yaml(script('a', 'echo ${DOMAIN} ${TOKEN} ${scratch}')),
    })
    expectFindings(
      plan,
      CODE,
      /\$\{scratch\} is new.*Unless Secret\/flux-system\/site does, Flux will fail the build/,
    )
  })

  it('is silent on what a source that the change brings in is meant to give', async () => {
    const base = { ...fleet({}, namespace('shop')), 'apps/a.yaml': yaml(script('a', 'ls')) }
    const head = {
      ...fleet(variablesFrom('ConfigMap', 'cluster-info'), namespace('shop')),
      'apps/a.yaml': yaml(script('a', 'ls ${ACCOUNT}')),
    }
    expectFindings(await planOf(base, head), CODE)
  })

  it('is an error that names the variable, where blanking it leaves no valid object', async () => {
    const base = {
      ...fleet({ postBuild: { substitute: { A: 'a' } } }),
      'apps/a.yaml': yaml(script('a', 'ls')),
    }
    const head = {
      'apps/b.yaml': yaml(configMap('shop/${NAME}'), configMap('shop/b', { image: 'app:${TAG}' })),
    }
    expectFindings(
      await planOf(base, head, '--flux-version', '2.8'),
      'substitution-failed',
      /nothing defines \$\{NAME\}/,
      /nothing defines \$\{TAG\}/,
    )
  })

  it("stands at the line of a generator's file", async () => {
    const base = {
      ...fleet({ postBuild: { substitute: { A: 'a' } } }),
      'apps/a.yaml': yaml(script('a', 'ls')),
    }
    const head = {
      'apps/board.json': '{\n  "datasource": "${source}"\n}\n',
      'apps/kustomization.yaml': yaml({
        namespace: 'shop',
        configMapGenerator: [{ name: 'b', files: ['board.json'] }],
      }),
    }
    expect(linesOf(await planOf(base, head, '--flux-version', '2.8'), CODE, head)).toEqual([
      '"datasource": "${source}"',
    ])
  })

  it('is silent where Flux does not substitute', async () => {
    const base = { ...fleet({}, namespace('shop')), 'apps/a.yaml': yaml(script('a', 'ls')) }
    expectFindings(await planOf(base, { 'apps/a.yaml': yaml(script('a', 'ls ${scratch}')) }), CODE)
  })
})

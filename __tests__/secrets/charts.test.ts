import { expect, it } from 'vitest'
import { changeTo, expectPlan } from '../support/assertions.ts'
import { fleetWith, RELEASE, release, template } from '../support/charts.ts'
import { tracesOf } from '../support/hiding-places.ts'
import { configMap, secret, yaml } from '../support/manifests.ts'
import { planOf, pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const EXTRA_OBJECTS = '{{- range .Values.extraObjects }}\n---\n{{ tpl . $ }}\n{{- end }}\n'
const tracesIn = (text) => ['jibavo', 'zumika'].flatMap((value) => tracesOf(value, text))

suite("a Secret in a release's values", ['kustomize', 'helm'], () => {
  const values = (pass, size) =>
    yaml({
      size,
      extraObjects: [yaml(secret('shop/login', { pass, owner: '{{ .Release.Name }}' }))],
    })
  const inConfigMap = (...args) => ({
    'apps/values.yaml': yaml(configMap('shop/values', { 'values.yaml': values(...args) })),
  })
  const base = {
    ...fleetWith(EXTRA_OBJECTS, { valuesFrom: [{ kind: 'ConfigMap', name: 'values' }] }),
    ...inConfigMap('jibavo', 1),
  }

  it('still renders when it is text in a ConfigMap, and only its value is hidden', async () => {
    const plan = await planOf(base, inConfigMap('zumika', 2))
    const secretChange = changeTo(plan, 'Secret/shop/login')
    expect([secretChange.fields.map(({ path }) => path), plan.unchecked]).toEqual([
      ['data.pass'],
      [],
    ])
    expect(changeTo(plan, 'ConfigMap/shop/values').fields[0].after).toMatch(
      /size: 2.*pass: \*\*\*/s,
    )
    expect(tracesIn(JSON.stringify(plan))).toEqual([])
  })

  it('is hidden by build as by diff when only the chart makes it one', async () => {
    const login = template('Secret', 'login', 'stringData: {pass: {{ .Values.password }} }')
    const repository = await pullRequest(
      fleetWith(login, { values: { password: 'jibavo' } }),
      release({ values: { password: 'zumika' } }),
    )
    const plan = await repository.plan()
    expectPlan(plan, RELEASE, 'drifted Secret/shop/login')
    const builds = [
      await repository.cli('build'),
      await repository.cli('build', 'flux-system/apps'),
    ]
    for (const { stdout } of builds) expect(stdout).toContain('password:')
    expect(tracesIn(JSON.stringify([plan, builds]))).toEqual([])
  })
})

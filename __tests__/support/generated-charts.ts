import fc from 'fast-check'
import { annotated, claim, page, template } from './charts.ts'

const workload = (name, { text, selector, label }) => `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${name}
${label}spec:
  selector: {matchLabels: {app: ${selector}}}
  template:
    metadata: {labels: {app: ${selector}}}
    spec:
      containers:
        - name: main
          image: app:${text}
`

const VERSION_LABEL = '  labels: {helm.sh/chart: "app-{{ .Chart.Version }}"}\n'

/** Each shape of object, from its name and the state of one revision. */
const SHAPES = {
  plain: (name, { text }) => page(`text: ${text}`, name),
  labelled: (name, { text }) => page(`text: ${text}`, name, VERSION_LABEL),
  fromValues: (name) => page('text: {{ .Values.text }}', name),
  ranged: (name) =>
    `{{- range keys .Values.ports }}\n${page('port: "{{ get $.Values.ports . }}"', `${name}-{{ . }}`)}{{- end }}\n`,
  kept: (name, { text }) => page(`text: ${text}`, name, annotated('resource-policy', 'keep')),
  keptOnUninstallOnly: (name, { text }) =>
    page(`text: ${text}`, name, annotated('resource-policy', 'Keep')),
  installHook: (name, { text }) => page(`text: ${text}`, name, annotated('hook', 'pre-install')),
  upgradeHook: (name, { text }) =>
    page(`text: ${text}`, name, annotated('hook', 'pre-install,post-upgrade')),
  secret: (name, { text }) => template('Secret', name, `stringData: {text: ${text}}`),
  claim: (name) => claim(name),
  workload: (name, { text }) => workload(name, { text, selector: 'fixed', label: VERSION_LABEL }),
}

export const deploymentTemplate = (selector, text = 'one') =>
  workload('web', { text, selector, label: '' })

const state = fc.record({
  text: fc.constantFrom('one', 'one', 'two'),
  isPresent: fc.constantFrom(true, true, true, false),
})
const item = fc.record({ shape: fc.constantFrom(...Object.keys(SHAPES)), base: state, head: state })
const port = fc.constantFrom(1, 2)
const values = fc.record({
  text: fc.constantFrom('one', 'two'),
  ports: fc.record({ amber: port, birch: port, cedar: port }, { requiredKeys: ['amber'] }),
})

/** Pairs of revisions of a chart and its values. */
export function generatedUpgrades(count, seed) {
  const upgrade = fc.record({
    items: fc.array(item, { minLength: 10, maxLength: 14 }),
    base: values,
    head: values,
  })
  return fc.sample(upgrade, { seed, numRuns: count }).map(({ items, ...sides }) => {
    const revision = (side) => ({
      values: JSON.parse(JSON.stringify(sides[side])),
      templates: items
        .map((each, index) =>
          each[side].isPresent ? SHAPES[each.shape](`item${index}`, each[side]) : '',
        )
        .join(''),
    })
    return { base: revision('base'), head: revision('head') }
  })
}

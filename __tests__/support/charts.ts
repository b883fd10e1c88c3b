import { fleet, helmRelease, yaml } from './manifests.ts'

export const template = (kind, name, body = '', metadata = '') =>
  `---\napiVersion: v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n${metadata}${body}\n`
export const page = (data, name = 'page', metadata = '') =>
  template('ConfigMap', name, `data:\n  ${data}`, metadata)
export const claim = (name, metadata = '') =>
  template(
    'PersistentVolumeClaim',
    name,
    'spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}',
    metadata,
  )
export const annotated = (key, value) => `  annotations: {helm.sh/${key}: "${value}"}\n`

export const chart = (templates, version = '1.0.0', more = '') => ({
  'chart/Chart.yaml': `apiVersion: v2\nname: app\nversion: ${version}\n${more}`,
  'chart/templates/all.yaml': templates,
})

export const HERE = {
  chart: './chart',
  sourceRef: { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' },
}
export const release = (spec = {}, chartSpec = {}) => ({
  'apps/app.yaml': yaml(
    helmRelease('shop/app', { chart: { spec: { ...HERE, ...chartSpec } }, ...spec }),
  ),
})
export const RELEASE = 'drifted HelmRelease/shop/app'

/** A cluster with one release of a chart that holds these templates. */
export const fleetWith = (templates, spec = {}) => ({
  ...fleet(),
  ...chart(templates),
  ...release(spec),
})

import {
  configMap,
  helmRelease,
  kustomization,
  namespace,
  ORIGIN,
  object,
  variablesFrom,
  yaml,
} from './manifests.ts'

const CHILDREN = { group: 'kustomize.toolkit.fluxcd.io', kind: 'Kustomization' }
const RELEASES = { group: 'helm.toolkit.fluxcd.io', kind: 'HelmRelease' }
const SOURCE = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' }

/**
 * Each app's Kustomization gets these from its parent, and hands the inner patch on to its release.
 */
const DEFAULTS = yaml({
  ...kustomization('any'),
  spec: {
    deletionPolicy: 'WaitForTermination',
    postBuild: { substitute: { CLUSTER: '${CLUSTER}' } },
    patches: [
      { target: RELEASES, patch: yaml(helmRelease('any', { upgrade: { crds: 'CreateReplace' } })) },
    ],
  },
})

const TARGET_NAMESPACE = {
  source: { kind: 'Namespace', fieldPath: 'metadata.name' },
  targets: [{ select: CHILDREN, fieldPaths: ['spec.targetNamespace'], options: { create: true } }],
}

const external = (name) =>
  object('external-secrets.io/v1', 'ExternalSecret', name, {
    spec: { dataFrom: [{ extract: { key: name } }] },
  })
const alerting = (name) =>
  ['Provider', 'Alert'].map((kind) =>
    object('notification.toolkit.fluxcd.io/v1beta3', kind, name, { spec: {} }),
  )

const SHARED = {
  'components/namespace/kustomization.yaml': yaml({
    kind: 'Component',
    resources: ['namespace.yaml', 'alerts.yaml'],
  }),
  'components/namespace/namespace.yaml': yaml(namespace('any')),
  'components/namespace/alerts.yaml': yaml(
    ...alerting('chat'),
    ...alerting('status'),
    external('status-token'),
  ),
  'components/target-namespace.yaml': yaml([TARGET_NAMESPACE]),
  'components/backup/kustomization.yaml': yaml({ kind: 'Component', resources: ['backup.yaml'] }),
  'components/backup/backup.yaml': yaml(
    object('backup.example/v1', 'Backup', '${APP}', { spec: { keep: 7 } }),
  ),
}

/** Values of the size and the form that app-template gets in home clusters. */
export const valuesOf = (name) => ({
  controllers: {
    [name]: {
      containers: {
        app: {
          image: { repository: `registry.example/${name}`, tag: '1.0.0' },
          env: Object.fromEntries(
            Array.from({ length: 12 }, (_, index) => [`SETTING_${index}`, `value ${index}`]),
          ),
          resources: { requests: { cpu: '10m', memory: '64Mi' }, limits: { memory: '256Mi' } },
          securityContext: { readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
        },
      },
    },
  },
  service: { app: { controller: name, ports: { http: { port: 80 } } } },
  persistence: { config: { existingClaim: name }, tmp: { type: 'emptyDir' } },
})

function appFiles(name) {
  const chart = object('source.toolkit.fluxcd.io/v1', 'OCIRepository', name, {
    spec: { interval: '1h', url: 'oci://registry.example/charts/app', ref: { tag: '1.0.0' } },
  })
  const release = helmRelease(name, {
    chartRef: { kind: 'OCIRepository', name },
    values: valuesOf(name),
  })
  return {
    [`apps/base/${name}/kustomization.yaml`]: yaml({
      resources: ['release.yaml', 'chart.yaml', 'secret.yaml'],
    }),
    [`apps/base/${name}/release.yaml`]: yaml(release),
    [`apps/base/${name}/chart.yaml`]: yaml(chart),
    [`apps/base/${name}/secret.yaml`]: yaml(external(name)),
  }
}

function namespaceFiles(directory, name, apps) {
  const declaration = (app) => {
    const spec = {
      path: `./apps/base/${app}`,
      sourceRef: SOURCE,
      components: ['../../../components/backup'],
    }
    return {
      ...kustomization(app, { ...spec, postBuild: { substitute: { APP: app } } }),
      metadata: { name: app },
    }
  }
  return {
    [`${directory}/kustomization.yaml`]: yaml({
      namespace: name,
      components: ['../../../components/namespace'],
      replacements: [{ path: '../../../components/target-namespace.yaml' }],
      resources: apps.map((app) => `${app}.yaml`),
    }),
    ...Object.fromEntries(apps.map((app) => [`${directory}/${app}.yaml`, yaml(declaration(app))])),
  }
}

function clusterFiles(cluster, count) {
  const parent = kustomization('apps', {
    path: `./apps/${cluster}`,
    patches: [{ target: CHILDREN, patch: DEFAULTS }],
    ...variablesFrom('ConfigMap', 'cluster'),
  })
  const sync = {
    kind: 'GitRepository',
    url: ORIGIN,
    ref: 'refs/heads/main',
    path: `clusters/${cluster}`,
  }
  const instance = object('fluxcd.controlplane.io/v1', 'FluxInstance', 'flux-system/flux', {
    spec: { distribution: { version: '2.8.x', registry: 'ghcr.io/fluxcd' }, sync },
  })
  const apps = Array.from({ length: count }, (_, index) => `app${index}`)
  const namespaces = Array.from({ length: Math.ceil(count / 8) }, (_, index) =>
    namespaceFiles(
      `apps/${cluster}/team${index}`,
      `team${index}`,
      apps.slice(8 * index, 8 * index + 8),
    ),
  )
  const root = {
    [`clusters/${cluster}/apps.yaml`]: yaml(
      instance,
      parent,
      configMap('flux-system/cluster', { CLUSTER: cluster }),
    ),
  }
  return Object.assign(root, ...namespaces, ...apps.map(appFiles))
}

/**
 * The layout of many home clusters: each has one parent that declares a Kustomization for every
 * app, eight to a namespace. `sizes` has the number of apps by the cluster's name. Clusters share
 * the apps' directories.
 */
export const fleetOfLargeParents = (sizes: Record<string, number>): Record<string, string> =>
  Object.assign(
    {},
    SHARED,
    ...Object.entries(sizes).map(([cluster, count]) => clusterFiles(cluster, count)),
  )

import { stringify } from 'yaml'

export const yaml = (...objects) =>
  objects
    .map((object) =>
      stringify(object, { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 }),
    )
    .join('---\n')

/** `name` is `namespace/name`, or a bare name for an object without a namespace. */
export function object(apiVersion, kind, name, { metadata, ...rest } = {}) {
  const [own, namespace] = name.split('/').reverse()
  return { apiVersion, kind, metadata: { name: own, namespace, ...metadata }, ...rest }
}

export const configMap = (name, data = { key: 'value' }, rest = {}) =>
  object('v1', 'ConfigMap', name, { data, ...rest })
export const secret = (name, stringData, rest = {}) =>
  object('v1', 'Secret', name, { stringData, ...rest })
export const namespace = (name) => object('v1', 'Namespace', name)
export const source = (kind, name, spec) =>
  object('source.toolkit.fluxcd.io/v1', kind, `flux-system/${name}`, {
    spec: { interval: '1m', ...spec },
  })
export const policy = (name, value) => ({
  metadata: { annotations: { [`kustomize.toolkit.fluxcd.io/${name}`]: value } },
})
export const helmRelease = (name, spec) =>
  object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', name, { spec: { interval: '1h', ...spec } })

export function deployment(name, container = {}, spec = {}, rest = {}) {
  const labels = { app: 'app' }
  const template = {
    metadata: { labels },
    spec: { containers: [{ name: 'main', image: 'app:1', ...container }] },
  }
  return object('apps/v1', 'Deployment', name, {
    spec: { selector: { matchLabels: labels }, template, ...spec },
    ...rest,
  })
}

export function definition(kind, group, properties, scope = 'Namespaced') {
  const plural = `${kind.toLowerCase()}s`
  const schema = {
    openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } },
  }
  const spec = {
    group,
    scope,
    names: { kind, plural },
    versions: [{ name: 'v1', served: true, storage: true, schema }],
  }
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${group}`, {
    spec,
  })
}

/** A Flux Kustomization that builds the directory of its own name. */
export function kustomization(name, spec = {}, rest = {}) {
  const defaults = {
    interval: '10m',
    path: `./${name}`,
    prune: true,
    sourceRef: { kind: 'GitRepository', name: 'flux-system' },
  }
  return object('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', `flux-system/${name}`, {
    spec: { ...defaults, ...spec },
    ...rest,
  })
}

export const ORIGIN = 'https://git.example.invalid/acme/fleet'
export const DECRYPTS = { decryption: { provider: 'sops' } }
export const variablesFrom = (kind, name, rest = {}) => ({
  postBuild: { substituteFrom: [{ kind, name, ...rest }] },
})

export function bootstrap(path = 'clusters/prod', sourceSpec = {}) {
  const repository = source('GitRepository', 'flux-system', {
    url: ORIGIN,
    ref: { branch: 'main' },
    ...sourceSpec,
  })
  return {
    [`${path}/flux-system/gotk-sync.yaml`]: yaml(
      repository,
      kustomization('flux-system', { path: `./${path}` }),
    ),
  }
}

/** The file in which the cluster declares these objects. */
export const declare = (...objects) => ({ 'clusters/prod/declared.yaml': yaml(...objects) })

/** A cluster with one Kustomization, `apps`. */
export const fleet = (spec = {}, ...others) => ({
  ...bootstrap(),
  ...declare(kustomization('apps', spec), ...others),
})

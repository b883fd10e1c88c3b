import { bootstrap, configMap, declare, object } from './manifests.ts'
import { planOf } from './repository.ts'

const GROUP = 'fluxcd.controlplane.io'

export const marked = (annotations) => ({
  metadata: {
    annotations: Object.fromEntries(
      Object.entries(annotations).map(([name, value]) => [`${GROUP}/${name}`, value]),
    ),
  },
})

export const resourceSet = (spec, rest = {}, name = 'flux-system/set') =>
  object(`${GROUP}/v1`, 'ResourceSet', name, { spec, ...rest })

export const provider = (name, spec, rest = {}) =>
  object(`${GROUP}/v1`, 'ResourceSetInputProvider', `flux-system/${name}`, { spec, ...rest })

export const staticProvider = (name, defaultValues, rest = {}) =>
  provider(name, { type: 'Static', defaultValues }, rest)

/** A template of one ConfigMap for each input set's `name`. */
export const page = (data = { key: 'value' }, rest = {}) =>
  configMap('default/<< inputs.name >>', data, rest)

/** The plan for a cluster that declares `base`, and then `head`. */
export const planBetween = (base, head, ...args) =>
  planOf(
    { ...bootstrap(), ...declare(configMap('default/kept'), ...base) },
    declare(configMap('default/kept'), ...head),
    ...args,
  )

export const SET = 'drifted ResourceSet/flux-system/set'

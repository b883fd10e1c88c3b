import {
  at,
  entriesOf,
  isMap,
  type Json,
  listAt,
  type Pointer,
  textAt,
  withValue,
} from '../../manifest/json.ts'
import { isBuiltInGroup } from '../../manifest/kinds.ts'
import { groupOf, isCrd, type KubeObject } from '../../manifest/object.ts'

const STRING_MAPS = new Set([
  'data',
  'labels',
  'annotations',
  'matchLabels',
  'nodeSelector',
  'selector',
  'parameters',
])
const OMITTED_WHEN_ZERO = new Set(
  `caBundle clusterIP volumeName loadBalancerIP nodePort hostPort paused minReadySeconds initialDelaySeconds
  hostNetwork hostPID hostIPC stdin stdinOnce tty readOnly publishNotReadyAddresses globalDefault`.split(
    /\s+/,
  ),
)
const CONVERSION_CA: Pointer = ['spec', 'conversion', 'webhook', 'clientConfig', 'caBundle']

/** Flux passes these kinds through their Go types, which drops unknown fields without a word. */
export function passesThroughGoType({ apiVersion, kind }: KubeObject): boolean {
  const group = groupOf(apiVersion)
  return (
    isBuiltInGroup(group) &&
    !/^api(extensions|registration)\./.test(group) &&
    kind !== 'Role' &&
    kind !== 'ClusterRole'
  )
}

/** An empty value that is sent would take the field from the controller that fills it in. */
function withoutZeroValues(value: Json, parentKey = ''): Json {
  if (Array.isArray(value)) return value.map((item) => withoutZeroValues(item))
  if (!isMap(value)) return value
  const entries = entriesOf(value).flatMap(([key, item]): [string, Json][] => {
    if (STRING_MAPS.has(parentKey) && typeof item !== 'object') return [[key, item]]
    if (item === null)
      return STRING_MAPS.has(parentKey) && !key.startsWith('match') ? [[key, '']] : []
    const isOmitted =
      (!item && OMITTED_WHEN_ZERO.has(key)) || (Array.isArray(item) && item.length === 0)
    return isOmitted ? [] : [[key, withoutZeroValues(item, key)]]
  })
  return Object.fromEntries(entries)
}

function withDefaultProtocols(object: KubeObject): KubeObject {
  const pod = [
    ['spec', 'jobTemplate', 'spec', 'template', 'spec'],
    ['spec', 'template', 'spec'],
    ['spec'],
  ].find((pointer) => at(object, ...pointer, 'containers'))
  const holders: Pointer[] =
    object.kind === 'Service'
      ? [['spec']]
      : pod
        ? listAt(object, ...pod, 'containers').map((_, index) => [...pod, 'containers', index])
        : []
  return holders
    .flatMap((holder) =>
      listAt(object, ...holder, 'ports').flatMap((port, index) =>
        isMap(port) && !port.protocol ? [[...holder, 'ports', index, 'protocol']] : [],
      ),
    )
    .reduce((result, pointer) => withValue(result, pointer, 'TCP'), object)
}

/** What the controller does to an object before it applies it. */
export function normalise(object: KubeObject): KubeObject {
  const withoutStatus = withValue(
    withValue(object, ['status'], undefined),
    ['metadata', 'creationTimestamp'],
    undefined,
  )
  if (passesThroughGoType(object))
    return withDefaultProtocols(withoutZeroValues(withoutStatus) as KubeObject)
  const bundle = Buffer.from(textAt(object, ...CONVERSION_CA) ?? '', 'base64').toString()
  return isCrd(object) && !bundle.includes('BEGIN CERTIFICATE')
    ? withValue(withoutStatus, CONVERSION_CA, undefined)
    : withoutStatus
}

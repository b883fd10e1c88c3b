import { at, isMap, type Json, type JsonMap, listAt, textAt, textsAt } from '../manifest/json.ts'
import { groupOf, type KubeObject } from '../manifest/object.ts'

/** One container, and each thing that its own and its pod's settings allow. */
interface ContainerRights {
  name: string | undefined
  rights: string[]
}

// What a container gets unless it drops them: containerd's pkg/oci/spec.go, defaultUnixCaps.
const DEFAULT_CAPABILITIES = `AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD
  NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT`.split(/\s+/)
const HOST_NAMESPACES = ['hostNetwork', 'hostPID', 'hostIPC']
const CONTAINER_LISTS = ['containers', 'initContainers']

/** Custom resources keep pod specs in places of their own, so a pod spec is known by its shape. */
function podSpecsIn(value: Json | undefined): JsonMap[] {
  if (Array.isArray(value)) return value.flatMap(podSpecsIn)
  if (!isMap(value)) return []
  const hasContainers = CONTAINER_LISTS.some((list) => listAt(value, list).some(isMap))
  return hasContainers ? [value] : Object.values(value).flatMap(podSpecsIn)
}

function capabilitiesOf(container: Json): string[] {
  const listed = (list: string): string[] =>
    textsAt(container, 'securityContext', 'capabilities', list).map((name) =>
      name.toUpperCase().replace(/^CAP_/, ''),
    )
  const dropped = listed('drop')
  const kept = dropped.includes('ALL') ? [] : DEFAULT_CAPABILITIES
  return [...kept, ...listed('add')].filter((name) => name === 'ALL' || !dropped.includes(name))
}

function rightsOf(pod: Json, container: Json): string[] {
  const setting = (...pointer: string[]): Json | undefined =>
    at(container, 'securityContext', ...pointer) ?? at(pod, 'securityContext', ...pointer)
  const user = setting('runAsUser') ?? undefined
  const isPrivileged =
    setting('privileged') === true || setting('windowsOptions', 'hostProcess') === true
  const mayBeRoot = user === 0 || (user === undefined && setting('runAsNonRoot') !== true)
  const hostPaths = listAt(pod, 'volumes').flatMap((each) => textAt(each, 'hostPath', 'path') ?? [])
  return [
    ...(isPrivileged ? ['privileged'] : []),
    ...(mayBeRoot ? ['may be root'] : []),
    ...(user === 0 ? ['is root'] : []),
    ...HOST_NAMESPACES.filter((field) => at(pod, field) === true),
    ...hostPaths.map((path) => `hostPath ${path.replace(/\/+$/, '')}`),
    ...capabilitiesOf(container).map((name) => `capability ${name}`),
  ]
}

function containersIn(object: KubeObject | undefined): ContainerRights[] {
  return podSpecsIn(object?.spec).flatMap((pod) =>
    CONTAINER_LISTS.flatMap((list) => listAt(pod, list)).map((container) => ({
      name: textAt(container, 'name'),
      rights: rightsOf(pod, container),
    })),
  )
}

/** Whether a pod gains `privileged`, a host namespace, a `hostPath`, a capability or root. */
export function gainsPrivileges(
  before: KubeObject | undefined,
  after: KubeObject | undefined,
): boolean {
  // Flux's own objects only quote pod specs, and what they render gets the risk.
  if (!after || /(^|\.)fluxcd\./.test(groupOf(after.apiVersion))) return false
  const former = containersIn(before)
  const plain = { name: undefined, rights: rightsOf({}, {}) }
  return containersIn(after).some(({ name, rights }) => {
    const namesakes = former.filter((container) => container.name === name)
    // A new or renamed container may have what a plain container, or any former one, has.
    const peers = namesakes.length > 0 ? namesakes : [plain, ...former]
    const had = new Set(peers.flatMap((container) => container.rights))
    const hadAllCapabilities = had.has('privileged') || had.has('capability ALL')
    return rights.some(
      (right) => !had.has(right) && !(hadAllCapabilities && right.startsWith('capability ')),
    )
  })
}

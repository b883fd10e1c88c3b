import { isKustomization } from '../manifest/flux.ts'
import { type Json, listAt, textAt } from '../manifest/json.ts'
import { type KubeObject, versionOf } from '../manifest/object.ts'

const RELEASE = /^v?(\d+)\.(\d+)\.\d+/
const MANIFESTS_ADDRESS =
  /fluxcd\/flux2(?:\.git)?\/+(?:releases\/download\/(v[\d.]+)[^/]*\/install\.yaml|manifests\/(?:install|bases)[^?]*\?(?:.*&)?(?:ref|version)=(v[\d.]+))/

/** The last Flux that serves an API version of Kustomizations. */
const LAST_TO_SERVE = new Map([
  ['v1beta1', '2.6'],
  ['v1beta2', '2.7'],
])

/** A version or a range as written. Undefined for a variable, or a word such as `latest`. */
export function asVersion(written: Json | undefined): string | undefined {
  const text = typeof written === 'number' || typeof written === 'string' ? String(written) : ''
  return /^[v\s<>=~^]*\d/.test(text) ? text.replace(/@sha256:.*/, '') : undefined
}

/** Whether a range leaves the minor version open, as `2.x` and `>=2.3` do. */
export const isOpenRange = (version: string): boolean => !/^[v=~\s]*(0\.|\d+\.\d)/.test(version)

export function managerOf(controller: Json | undefined): Json | undefined {
  const containers = listAt(controller, 'spec', 'template', 'spec', 'containers')
  return containers.find((container) => textAt(container, 'name') === 'manager') ?? containers[0]
}

/**
 * The version of Flux by kustomize-controller's Deployment. Flux 2.N ships the controller 1.N. The
 * label is more exact than the image, but counts only if both agree, since a bot may bump the
 * image alone.
 */
export function versionOfController(controller: KubeObject): string | undefined {
  const label = asVersion(textAt(controller, 'metadata', 'labels', 'app.kubernetes.io/version'))
  const tag = textAt(managerOf(controller), 'image')?.split('@')[0]?.split(':').at(-1)
  const [, major, minor] = RELEASE.exec(tag ?? '') ?? []
  if (major === undefined) return label
  const series = major === '0' ? '0' : `${Number(major) + 1}.${minor}`
  return label?.replace(/^v/, '').startsWith(`${series}.`) ? label : `${series}.x`
}

/** Whether a source holds the manifests that install Flux. */
export function isFluxManifests(source: KubeObject, path: string): boolean {
  const url = textAt(source, 'spec', 'url') ?? ''
  if (source.kind === 'OCIRepository') return url.endsWith('/flux-manifests')
  return /[/:]fluxcd\/flux2(\.git)?\/?$/.test(url) && !path.includes('monitoring')
}

/** The version in the address of a remote base or a release's `install.yaml`. */
export function versionInAddress(address: string): string | undefined {
  const match = MANIFESTS_ADDRESS.exec(address)
  return match?.[1] ?? match?.[2]
}

/** The version of Flux that the community's chart installs: chart 2.(N + 10) has Flux 2.N. */
export function versionOfChart(chartVersion: string | undefined): string | undefined {
  const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(chartVersion ?? '') ?? []
  if (major === undefined || Number(major) > 2) return undefined
  return major === '2' && Number(minor) >= 10 ? `2.${Number(minor) - 10}.x` : '0.x'
}

/** The last Flux that serves these Kustomizations. Undefined if the newest Flux serves them. */
export function newestToServe(objects: readonly KubeObject[]): string | undefined {
  const used = new Set(
    objects.filter(isKustomization).map(({ apiVersion }) => versionOf(apiVersion)),
  )
  return [...LAST_TO_SERVE].find(([apiVersion]) => used.has(apiVersion))?.[1]
}

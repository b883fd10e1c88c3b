import { ancestorsOf, isWithin, joinInside, parentOf, type TreeFile } from '../../files/tree.ts'
import { best, isDefined } from '../../lib/collections.ts'
import { cached } from '../../lib/memo.ts'
import { isHelmRelease, isKustomization } from '../../manifest/flux.ts'
import { at, type JsonMap, listAt, textAt, textsAt } from '../../manifest/json.ts'
import { isKubeObject, type KubeObject } from '../../manifest/object.ts'
import { splitDocuments, tryParseYaml } from '../../manifest/yaml.ts'
import { readableText } from './directories.ts'
import { FLUX_SYSTEM, type FluxEntry, type Installation } from './entry-point.ts'
import {
  asVersion,
  isFluxManifests,
  isOpenRange,
  managerOf,
  newestToServe,
  versionInAddress,
  versionOfChart,
  versionOfController,
} from './flux-version.ts'
import { findInstances, instanceSpecIn, templatedInstances } from './instances.ts'
import { applyPatches, type Patch } from './patches.ts'
import { isSetAside, specPathOf } from './paths.ts'
import { inlinePatches, Preview } from './preview.ts'
import { type Reach, reachOf } from './reach.ts'
import { objectsWhere, type Survey, sourceOf } from './survey.ts'

const CONTROLLER = 'kustomize-controller'

/** One way in which Git installs Flux. */
type Installer = Omit<Installation, 'estimate'>

export const isController = (object: KubeObject): boolean =>
  object.kind === 'Deployment' && object.metadata.name === CONTROLLER

export function fromController(controller: KubeObject): Installer {
  return { version: versionOfController(controller), controllerArguments: textsAt(managerOf(controller), 'args') }
}

/** The arguments that patches leave Flux's own Deployment of the controller with. */
function patchedArguments(patches: readonly Patch[], added: string[] = []): string[] {
  const labels = { 'app.kubernetes.io/component': CONTROLLER, 'app.kubernetes.io/part-of': 'flux' }
  // Patches address these by their position.
  const defaults = ['events-addr', 'watch-all-namespaces', 'log-level', 'log-encoding', 'enable-leader-election']
  const manager = { name: 'manager', args: [...defaults.map((name) => `--${name}`), ...added] }
  const deployment = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: CONTROLLER, namespace: FLUX_SYSTEM, labels: { ...labels, 'control-plane': 'controller' } },
    spec: { template: { spec: { containers: [manager] } } },
  }
  return textsAt(managerOf(applyPatches(deployment, patches)), 'args')
}

function fromInstance(spec: JsonMap): Installer {
  const account = textAt(spec, 'cluster', 'tenantDefaultServiceAccount') ?? 'default'
  const lockdown = ['--no-remote-bases', '--no-cross-namespace-refs', `--default-service-account=${account}`]
  return {
    // The operator's chart follows the newest Flux unless it is told otherwise.
    version: asVersion(at(spec, 'distribution', 'version') ?? '2.x'),
    controllerArguments: patchedArguments(
      inlinePatches(listAt(spec, 'kustomize', 'patches')),
      at(spec, 'cluster', 'multitenant') === true ? lockdown : [],
    ),
  }
}

function fromChart(release: KubeObject): Installer {
  const values = at(release, 'spec', 'values')
  const account = textAt(values, 'multitenancy', 'defaultServiceAccount') ?? 'default'
  const lockdown = ['--no-cross-namespace-refs', `--default-service-account=${account}`]
  return {
    version: versionOfChart(textAt(release, 'spec', 'chart', 'spec', 'version')),
    controllerArguments: [
      ...(at(values, 'multitenancy', 'enabled') === true ? lockdown : []),
      ...textsAt(values, 'kustomizeController', 'container', 'additionalArgs'),
    ],
  }
}

const installing = new WeakMap<TreeFile, KubeObject[]>()

/** The controller's Deployment, and releases of the chart `flux2`. Most of `gotk-components.yaml` is not parsed. */
function pickInstalling(file: TreeFile): KubeObject[] {
  return cached(installing, file, () => {
    const mayBeController = (text: string): boolean => text.includes(CONTROLLER) && text.includes('containers')
    const text = readableText(file)
    const documents = mayBeController(text) ? splitDocuments(text).filter(mayBeController).flatMap(tryParseYaml) : []
    const releases = objectsWhere(file, () => text.includes('flux2') && text.includes('helm.toolkit.fluxcd.io/v'))
    return [
      ...documents.filter(isKubeObject).filter(isController),
      ...releases.filter((object) => isHelmRelease(object) && at(object, 'spec', 'chart', 'spec', 'chart') === 'flux2'),
    ]
  })
}

const fromObject = (object: KubeObject): Installer =>
  isController(object) ? fromController(object) : fromChart(object)

function fromRemoteBase(survey: Survey, directory: string): Installer[] {
  const { kustomization } = survey.directories.listing(directory)
  const entries = [...textsAt(kustomization, 'resources'), ...textsAt(kustomization, 'bases')]
  const version = entries.map(versionInAddress).find(Boolean)
  return version ? [{ version, controllerArguments: patchedArguments(survey.preview.patchesOf(directory)) }] : []
}

/** A tag such as `${FLUX_VERSION}` takes its value from the Kustomization that gives one. */
function withInlineVariable(tag: string | undefined, objects: KubeObject[]): string | undefined {
  const name = /^v?\$\{(\w+)/.exec(tag ?? '')?.[1]
  if (!name) return tag
  const values = objects.map((object) => textAt(object, 'spec', 'postBuild', 'substitute', name))
  return values.find(Boolean) ?? /[=-]([^}]+)\}$/.exec(tag ?? '')?.[1]
}

/** The Kustomizations that apply Flux's published manifests. */
function fromPublishedManifests(survey: Survey, { objects, paths }: Reach): Installer[] {
  const files = [...survey.directories.resourceFiles(paths)].filter((path) => {
    const file = survey.tree.files.get(path)
    return file && ['flux-manifests', 'fluxcd/flux2'].some((word) => readableText(file).includes(word))
  })
  return objects.filter(isKustomization).flatMap((kustomization) => {
    const source = survey.findSource(sourceOf(kustomization), files)
    if (!source || !isFluxManifests(source, specPathOf(kustomization))) return []
    const tag = textAt(source, 'spec', 'ref', 'semver') ?? textAt(source, 'spec', 'ref', 'tag')
    return {
      version: asVersion(withInlineVariable(tag, objects)),
      controllerArguments: patchedArguments(inlinePatches(listAt(kustomization, 'spec', 'patches'))),
    }
  })
}

/** The version that a bootstrap script installs, from the files nearest to the root that no cluster applies. */
function bootstrapVersion(survey: Survey, preview: Preview, root: string): string | undefined {
  const isBootstrapped = (file: string): boolean => survey.tree.files.has(joinInside(parentOf(file), 'gotk-sync.yaml'))
  const instances = [
    ...findInstances(survey).filter(({ spec }) => !textAt(spec, 'sync', 'path')),
    ...templatedInstances(survey),
  ]
  const pins = [
    ...instances.map(({ spec, file }) => ({ file, version: fromInstance(spec).version })),
    ...[...survey.directories.kustomized()]
      .filter(([, text]) => text.includes('fluxcd/flux2'))
      .flatMap(([directory]) => fromRemoteBase(survey, directory).map(({ version }) => ({ file: directory, version }))),
    ...survey
      .yamlPaths()
      .flatMap((path) => preview.inFile(path))
      .filter(({ file }) => !isBootstrapped(file) || isWithin(file, root))
      .map(({ object, file }) => ({ file, version: fromObject(object).version })),
  ]
  const usable = pins.filter(({ file, version }) => version && !isSetAside(parentOf(file)))
  return best(usable, ({ file }) => ancestorsOf(file).filter((above) => isWithin(root, above)).length)?.version
}

function findInstaller(survey: Survey, preview: Preview, reach: Reach): Installer | undefined {
  const instance = reach.objects.map(instanceSpecIn).find(isDefined)
  if (instance) return fromInstance(instance)
  const [installing] = reach.localPaths.flatMap((path) => preview.of(path))
  if (installing) return fromObject(installing.object)
  const directories = [...survey.directories.included(reach.localPaths)]
  return fromPublishedManifests(survey, reach)[0] ?? directories.flatMap((each) => fromRemoteBase(survey, each))[0]
}

function toInstallation({ version, controllerArguments }: Installer, otherwise?: string): Installation {
  const isPinned = version !== undefined && !isOpenRange(version)
  return { version: isPinned ? version : undefined, estimate: version ?? otherwise, controllerArguments }
}

/** What Git says of the Flux that runs a root, without building anything. */
export function installationOf(survey: Survey, entry: FluxEntry): Installation {
  if (entry.instance) return toInstallation(fromInstance(entry.instance))
  const reach = reachOf(survey, entry)
  const preview = new Preview(survey.directories, pickInstalling)
  const installer = findInstaller(survey, preview, reach)
  if (installer?.version) return toInstallation(installer)
  const suggested =
    bootstrapVersion(survey, preview, entry.path) ?? newestToServe([entry.kustomization, ...reach.objects])
  return toInstallation(installer ?? { version: undefined, controllerArguments: [] }, suggested)
}

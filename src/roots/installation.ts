import { readableText } from '../files/readable-text.ts'
import { ancestorsOf, isWithin, joinInside, parentOf, type TreeFile } from '../files/tree.ts'
import type { ControllerArguments } from '../kustomize/controller-settings.ts'
import { applyPatches, inlinePatch, type RoughPatch } from '../kustomize/rough-patches.ts'
import { best, isDefined } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import { isHelmRelease, isKustomization } from '../manifest/flux.ts'
import { at, type JsonMap, listAt, textAt, textsAt } from '../manifest/json.ts'
import { isKubeObject, type KubeObject } from '../manifest/object.ts'
import { splitDocuments, tryParseYaml } from '../manifest/yaml.ts'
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
import { isSetAside, nameOf, specPathOf } from './paths.ts'
import { Preview, type PreviewedObject } from './preview.ts'
import { type Reach, reachOf } from './reach.ts'
import { objectsWhere, type Survey, sourceOf } from './survey.ts'

const CONTROLLERS = ['kustomize-controller', 'helm-controller', 'source-controller']

/** One way in which Git installs Flux. */
type Installer = Omit<Installation, 'estimate'>

const deploymentOf = (objects: KubeObject[], controller: string): KubeObject | undefined =>
  objects.find((object) => object.kind === 'Deployment' && object.metadata.name === controller)

/** The installation by the controllers' Deployments. Undefined without kustomize-controller. */
export function fromDeployments(objects: KubeObject[]): Installer | undefined {
  const [kustomize, helm, source] = CONTROLLERS.map((name) => deploymentOf(objects, name))
  const controllerArguments = {
    kustomize: textsAt(managerOf(kustomize), 'args'),
    helm: textsAt(managerOf(helm), 'args'),
    source: textsAt(managerOf(source), 'args'),
  }
  return kustomize && { version: versionOfController(kustomize), controllerArguments }
}

/** A controller's Deployment as Flux ships it, with only the parts that patches address. */
function standardDeployment(controller: string, added: string[]): KubeObject {
  const labels = { 'app.kubernetes.io/component': controller, 'app.kubernetes.io/part-of': 'flux' }
  // Patches address the default arguments by their position.
  const defaults = [
    'events-addr',
    'watch-all-namespaces',
    'log-level',
    'log-encoding',
    'enable-leader-election',
  ]
  const manager = { name: 'manager', args: [...defaults.map((name) => `--${name}`), ...added] }
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: {
      name: controller,
      namespace: FLUX_SYSTEM,
      labels: { ...labels, 'control-plane': 'controller' },
    },
    spec: { template: { spec: { containers: [manager] } } },
  }
}

function patchedArguments(
  patches: readonly RoughPatch[],
  added: string[] = [],
): ControllerArguments {
  const deployments = CONTROLLERS.map((name) =>
    applyPatches(standardDeployment(name, added), patches),
  )
  return fromDeployments(deployments.filter(isDefined))?.controllerArguments ?? {}
}

function fromInstance(spec: JsonMap): Installer {
  const account = textAt(spec, 'cluster', 'tenantDefaultServiceAccount') ?? 'default'
  const lockdown = [
    '--no-remote-bases',
    '--no-cross-namespace-refs',
    `--default-service-account=${account}`,
  ]
  return {
    // The operator's chart follows the newest Flux unless it is told otherwise.
    version: asVersion(at(spec, 'distribution', 'version') ?? '2.x'),
    controllerArguments: patchedArguments(
      listAt(spec, 'kustomize', 'patches').map(inlinePatch),
      at(spec, 'cluster', 'multitenant') === true ? lockdown : [],
    ),
  }
}

function fromChart(release: KubeObject): Installer {
  const values = at(release, 'spec', 'values')
  const added = (controller: string): string[] =>
    textsAt(values, controller, 'container', 'additionalArgs')
  const account = textAt(values, 'multitenancy', 'defaultServiceAccount') ?? 'default'
  const lockdown =
    at(values, 'multitenancy', 'enabled') === true
      ? ['--no-cross-namespace-refs', `--default-service-account=${account}`]
      : []
  return {
    version: versionOfChart(textAt(release, 'spec', 'chart', 'spec', 'version')),
    controllerArguments: {
      kustomize: [...lockdown, ...added('kustomizeController')],
      helm: [...lockdown, ...added('helmController')],
      source: added('sourceController'),
    },
  }
}

const installing = new WeakMap<TreeFile, KubeObject[]>()

/**
 * The controllers' Deployments and the releases of the chart `flux2` in a file. Documents are
 * chosen by their text first, so that most of `gotk-components.yaml` is not parsed.
 */
function pickInstalling(file: TreeFile): KubeObject[] {
  return cached(installing, file, () => {
    const mayBeController = (text: string): boolean =>
      CONTROLLERS.some((name) => text.includes(name)) && text.includes('containers')
    const text = readableText(file)
    const documents = mayBeController(text)
      ? splitDocuments(text).filter(mayBeController).flatMap(tryParseYaml)
      : []
    const releases = objectsWhere(
      file,
      () => text.includes('flux2') && text.includes('helm.toolkit.fluxcd.io/v'),
    )
    return [
      ...CONTROLLERS.map((name) => deploymentOf(documents.filter(isKubeObject), name)).filter(
        isDefined,
      ),
      ...releases.filter(
        (object) =>
          isHelmRelease(object) && at(object, 'spec', 'chart', 'spec', 'chart') === 'flux2',
      ),
    ]
  })
}

function fromObjects(declared: PreviewedObject[]): Installer | undefined {
  const objects = declared.map(({ object }) => object)
  return fromDeployments(objects) ?? objects.filter(isHelmRelease).map(fromChart)[0]
}

function fromRemoteBase(survey: Survey, directory: string): Installer[] {
  const { otherResources, patches } = survey.graph.listing(directory)
  const version = otherResources.map(versionInAddress).find(Boolean)
  return version ? [{ version, controllerArguments: patchedArguments(patches) }] : []
}

/** Fills a tag such as `${FLUX_VERSION}` from any Kustomization's variables, or its default. */
function withInlineVariable(tag: string | undefined, objects: KubeObject[]): string | undefined {
  const name = /^v?\$\{(\w+)/.exec(tag ?? '')?.[1]
  if (!name) return tag
  const values = objects.map((object) => textAt(object, 'spec', 'postBuild', 'substitute', name))
  return values.find(Boolean) ?? /[=-]([^}]+)\}$/.exec(tag ?? '')?.[1]
}

/** The installations by Kustomizations that apply Flux's published manifests. */
function fromPublishedManifests(survey: Survey, { objects, paths }: Reach): Installer[] {
  const files = [...survey.graph.resourceFiles(paths)].filter((path) => {
    const file = survey.tree.files.get(path)
    return (
      file && ['flux-manifests', 'fluxcd/flux2'].some((word) => readableText(file).includes(word))
    )
  })
  return objects.filter(isKustomization).flatMap((kustomization) => {
    const source = survey.findSource(sourceOf(kustomization), files)
    if (!source || !isFluxManifests(source, specPathOf(kustomization))) return []
    const tag = textAt(source, 'spec', 'ref', 'semver') ?? textAt(source, 'spec', 'ref', 'tag')
    return {
      version: asVersion(withInlineVariable(tag, objects)),
      controllerArguments: patchedArguments(
        listAt(kustomization, 'spec', 'patches').map(inlinePatch),
      ),
    }
  })
}

/** The version that a bootstrap script installs, by the files that lie nearest to the root. */
function bootstrapVersion(survey: Survey, preview: Preview, root: string): string | undefined {
  const isBootstrapped = (file: string): boolean =>
    survey.tree.files.has(joinInside(parentOf(file), 'gotk-sync.yaml'))
  const instances = [
    ...findInstances(survey).filter(({ spec }) => !textAt(spec, 'sync', 'path')),
    ...templatedInstances(survey),
  ]
  const pins = [
    ...instances.map(({ spec, file }) => ({ file, version: fromInstance(spec).version })),
    ...[...survey.graph.texts()]
      .filter(([, text]) => text.includes('fluxcd/flux2'))
      .flatMap(([directory]) =>
        fromRemoteBase(survey, directory).map(({ version }) => ({ file: directory, version })),
      ),
    ...survey
      .manifestPaths()
      .filter((file) => !isBootstrapped(file) || isWithin(file, root))
      .map((file) => ({ file, version: fromObjects(preview.inFile(file))?.version })),
  ]
  const isOfOtherCluster = (file: string): boolean =>
    nameOf(parentOf(root)) === 'clusters' && isWithin(file, parentOf(root)) && !isWithin(file, root)
  const usable = pins.filter(
    ({ file, version }) => version && !isSetAside(parentOf(file)) && !isOfOtherCluster(file),
  )
  return best(
    usable,
    ({ file }) => ancestorsOf(file).filter((above) => isWithin(root, above)).length,
  )?.version
}

function findInstaller(survey: Survey, preview: Preview, reach: Reach): Installer | undefined {
  const instance = reach.objects.map(instanceSpecIn).find(isDefined)
  if (instance) return fromInstance(instance)
  const installer = fromObjects(reach.localPaths.flatMap((path) => preview.of(path)))
  if (installer) return installer
  const directories = [...survey.graph.included(reach.localPaths)]
  return (
    fromPublishedManifests(survey, reach)[0] ??
    directories.flatMap((each) => fromRemoteBase(survey, each))[0]
  )
}

function toInstallation(
  { version, controllerArguments }: Installer,
  otherwise?: string,
): Installation {
  const isPinned = version !== undefined && !isOpenRange(version)
  return {
    version: isPinned ? version : undefined,
    estimate: version ?? otherwise,
    controllerArguments,
  }
}

/** What Git says of the Flux that runs a root, without building anything. */
export function installationOf(survey: Survey, entry: FluxEntry): Installation {
  if (entry.instance) return toInstallation(fromInstance(entry.instance))
  const reach = reachOf(survey, entry)
  const preview = new Preview(survey.graph, pickInstalling)
  const installer = findInstaller(survey, preview, reach)
  if (installer?.version) return toInstallation(installer)
  const suggested =
    bootstrapVersion(survey, preview, entry.path) ??
    newestToServe([entry.kustomization, ...reach.objects])
  return toInstallation(installer ?? { version: undefined, controllerArguments: {} }, suggested)
}

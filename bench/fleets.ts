import { cpSync, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import {
  bootstrap,
  configMap,
  declare,
  deployment,
  fleet,
  kustomization,
  namespace,
  object,
  secret,
  yaml,
} from '../__tests__/support/manifests.ts'
import { Repository } from '../__tests__/support/repository.ts'

export type Files = Record<string, string>
type Edit = [path: string, text: string]

/** An app is a Deployment and nine ConfigMaps. */
export function appObjects(name: string, version: number): object[] {
  const pages = Array.from({ length: 9 }, (_, index) =>
    configMap(`shop/${name}-${index}`, { text: `Page ${index} of ${name}\n`.repeat(5) }),
  )
  return [deployment(`shop/${name}`, { image: `app:${version}` }), ...pages]
}

export function generatedFleet(apps: number, version: number): Files {
  const names = Array.from({ length: apps }, (_, index) => `app${index}`)
  const files = names.flatMap((name) => {
    const [web, ...pages] = appObjects(name, version)
    return [
      [`${name}/kustomization.yaml`, yaml({ resources: ['deployment.yaml', 'pages.yaml'] })],
      [`${name}/deployment.yaml`, yaml(web)],
      [`${name}/pages.yaml`, yaml(...pages)],
    ]
  })
  return {
    ...bootstrap(),
    ...declare(...names.map((name) => kustomization(name))),
    ...Object.fromEntries(files),
  }
}

/** One ResourceSet, in which every input differs between the revisions. */
export function resourceSetFleet(length: number, revision: number): Files {
  const inputs = Array.from({ length }, (_, index) => ({
    name: `page-${index}`,
    text: `v${revision}-${index}`,
  }))
  const resources = [configMap('shop/<< inputs.name >>', { text: '<< inputs.text >>' })]
  const set = object('fluxcd.controlplane.io/v1', 'ResourceSet', 'shop/pages', {
    spec: { inputs, resources },
  })
  return { ...fleet({}, namespace('shop')), 'apps/pages.yaml': yaml(set) }
}

/** Deployments that each read a Secret, whose name the second revision misspells. */
export function referringFleet(deployments: number, revision: number): Files {
  // kustomize itself is quadratic in the objects of one build.
  const PER_BUILD = 50
  const names = Array.from(
    { length: Math.ceil(deployments / PER_BUILD) },
    (_, index) => `apps${index}`,
  )
  const objectsOf = (name: string): object[] =>
    Array.from({ length: PER_BUILD }, (_, index) => {
      const secretRef = { name: `${revision === 1 ? 'login' : 'logn'}-${name}-${index}` }
      return [
        secret(`shop/login-${name}-${index}`, {}),
        deployment(`shop/${name}-${index}`, { envFrom: [{ secretRef }] }),
      ]
    }).flat()
  return {
    ...bootstrap(),
    ...declare(namespace('shop'), ...names.map((name) => kustomization(name))),
    ...Object.fromEntries(names.map((name) => [`${name}/all.yaml`, yaml(...objectsOf(name))])),
  }
}

/** A new repository with these files, or a copy of this directory, on main. */
export async function repositoryOf(source: Files | string): Promise<Repository> {
  const repository = new Repository()
  if (typeof source === 'string')
    cpSync(source, repository.directory, {
      recursive: true,
      filter: (path) => basename(path) !== '.git',
    })
  await repository.git('init', '--quiet')
  await repository.commit(typeof source === 'string' ? {} : source)
  await repository.git('checkout', '--quiet', '-b', 'change')
  return repository
}

/**
 * One real edit for each app of the first cluster: an annotation on an object that its
 * Kustomization builds.
 */
export async function editsIn(repository: Repository): Promise<Edit[]> {
  const { clusters } = JSON.parse(
    (await repository.cli('list', '--offline', '--format=json')).stdout,
  )
  const tracked = (await repository.git('ls-files')).split('\n')
  return clusters[0].kustomizations.flatMap(({ path }) => {
    const inside = tracked.filter(
      (file) => file.startsWith(`${join(path)}/`) && /\.ya?ml$/.test(file),
    )
    const candidates = inside.map((file) => [
      file,
      readFileSync(join(repository.directory, file), 'utf8'),
    ])
    const [file, text] =
      candidates.find(
        ([, content]) =>
          /^metadata:\n/m.test(content) &&
          !/^ {2}annotations:|^kind: (Kustomization|Component)/m.test(content),
      ) ?? []
    return file
      ? [[file, text.replace(/^metadata:\n/m, 'metadata:\n  annotations: {benchmark: edited}\n')]]
      : []
  })
}

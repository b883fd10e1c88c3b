import { cpSync, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import {
  bootstrap,
  configMap,
  declare,
  deployment,
  kustomization,
  yaml,
} from '../__tests__/support/manifests.ts'
import { Repository } from '../__tests__/support/repository.ts'

export type Files = Record<string, string>
export type Edit = [path: string, text: string]

/** An app is a Deployment and nine ConfigMaps. */
export function appObjects(name: string, version: number): object[] {
  const pages = Array.from({ length: 9 }, (_, index) =>
    configMap(`shop/${name}-${index}`, { text: `Page ${index} of ${name}\n`.repeat(5) }),
  )
  return [deployment(`shop/${name}`, { image: `app:${version}` }), ...pages]
}

export function generatedFleet(apps: number): Files {
  const names = Array.from({ length: apps }, (_, index) => `app${index}`)
  const files = names.flatMap((name) => {
    const [web, ...pages] = appObjects(name, 1)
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

/** A new repository with these files, or a copy of this directory, on main. */
export async function repositoryOf(source: Files | string, more: Files = {}): Promise<Repository> {
  const repository = new Repository()
  if (typeof source === 'string')
    cpSync(source, repository.directory, {
      recursive: true,
      filter: (path) => basename(path) !== '.git',
    })
  await repository.git('init', '--quiet')
  await repository.commit(typeof source === 'string' ? more : { ...source, ...more })
  await repository.git('checkout', '--quiet', '-b', 'change')
  return repository
}

/** One real edit for each app of the first cluster: an annotation on an object that its Kustomization builds. */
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

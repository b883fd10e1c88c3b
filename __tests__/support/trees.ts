import { stringify } from 'yaml'
import { FileTree, memoryFile } from '../../src/files/tree.ts'
import type { JsonMap } from '../../src/manifest/json.ts'

/** A file is its text, one document, or a list of documents. */
export type Files = Record<string, string | JsonMap | JsonMap[]>

export function treeOf(files: Files): FileTree {
  const textOf = (content: Files[string]): string =>
    typeof content === 'string'
      ? content
      : [content]
          .flat()
          .map((document) => stringify(document))
          .join('---\n')
  return new FileTree(
    Object.entries(files).map(([path, content]) => [path, memoryFile(textOf(content), path)]),
  )
}

export function manifest(
  apiVersion: string,
  kind: string,
  name: string,
  rest: JsonMap = {},
): JsonMap {
  return { apiVersion, kind, metadata: { name, namespace: 'flux-system' }, ...rest }
}

export function fluxKustomization(name: string, path: string, spec: JsonMap = {}): JsonMap {
  const sourceRef = { kind: 'GitRepository', name: 'flux-system' }
  return manifest('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', name, {
    spec: { path, sourceRef, ...spec },
  })
}

export function fluxSource(
  kind: string,
  name: string,
  url: string,
  ref: JsonMap = { branch: 'main' },
): JsonMap {
  return manifest('source.toolkit.fluxcd.io/v1', kind, name, { spec: { url, ref } })
}

export const from = (name: string, kind = 'GitRepository'): JsonMap => ({
  sourceRef: { kind, name },
})

export const fluxInstance = (spec: JsonMap): JsonMap =>
  manifest('fluxcd.controlplane.io/v1', 'FluxInstance', 'flux', { spec })

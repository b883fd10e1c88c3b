import { at, type Json, mapScalars, type Pointer } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { Vault } from './vault.ts'

function isInSecret(object: KubeObject, pointer: Pointer): boolean {
  return pointer.some(
    (step, index) =>
      (step === 'data' || step === 'stringData') && at(object, ...pointer.slice(0, index), 'kind') === 'Secret',
  )
}

function patchesSecret(object: KubeObject, pointer: Pointer, text: string): boolean {
  return (
    pointer.at(-1) === 'patch' &&
    (at(object, ...pointer.slice(0, -1), 'target', 'kind') === 'Secret' ||
      /^kind: ["']?Secret\b|stringData/m.test(text))
  )
}

/** Other kinds carry a Secret's values too: a ResourceSet, a chart's extra objects, or a Kustomization's patch of one. */
export function concealNestedSecrets(object: KubeObject, vault: Vault): KubeObject {
  return mapScalars(object, (value, pointer) => {
    const isHidden =
      typeof value === 'string' &&
      !vault.entry(value) &&
      (isInSecret(object, pointer) || patchesSecret(object, pointer, value))
    return isHidden ? vault.conceal({ secret: true, value }) : value
  }) as KubeObject
}

/** Kustomize needs the text of a hidden patch. What it makes of it is sealed in turn. */
export function withPatchesRevealed<T extends Json>(holder: T, vault: Vault): T {
  return vault.hasTokens(holder)
    ? (mapScalars(holder, (value, pointer) => (pointer.at(-1) === 'patch' && vault.entry(value)?.value) || value) as T)
    : holder
}

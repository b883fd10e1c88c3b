import { evaluate, namesIn, parseTemplate, SubstitutionError } from '../../build/envsubst.ts'
import type { Api } from '../../cluster/api.ts'
import type { UnitPair } from '../../discover/cluster-tree.ts'
import { variableRefsOf } from '../../manifest/flux.ts'
import { entriesOf, mapAt } from '../../manifest/json.ts'
import { idOf } from '../../manifest/object.ts'
import type { Vault } from '../../secrets/vault.ts'
import type { ResolveLive } from './payload.ts'

export const NOTHING_LIVE: ResolveLive = () => undefined

/** Reads the Secrets that a Kustomization's variables come from, but only those that the base already names. */
export async function readLiveVariables(api: Api, { base, head = base }: UnitPair, vault: Vault): Promise<ResolveLive> {
  if (!base || !head) return NOTHING_LIVE
  const kept = new Set(variableRefsOf(head.definition).map(idOf))
  const references = variableRefsOf(base.definition).filter(
    (reference) => reference.kind === 'Secret' && kept.has(idOf(reference)),
  )
  const secrets = await Promise.all(
    references.map(async ({ namespace, name }) => api.get(await api.resource('v1', 'Secret'), namespace, name)),
  )
  // A Secret that cannot be read might override any of the others.
  if (secrets.length === 0 || secrets.includes('forbidden')) return NOTHING_LIVE
  const live = new Map(
    secrets
      .flatMap((secret) => entriesOf(mapAt(secret, 'data')))
      .map(([name, value]) => [name, Buffer.from(String(value), 'base64').toString().replaceAll('\n', '')]),
  )
  const lookUp = (name: string): string | undefined => {
    const own = head.variables.values.get(name)
    if (own && !vault.hasTokens(own.text)) return own.text
    return own && !own.secret ? undefined : live.get(name)
  }
  return (template) => {
    try {
      const pieces = parseTemplate(template)
      return pieces.flatMap(namesIn).every((name) => lookUp(name) !== undefined)
        ? pieces.map((piece) => evaluate(piece, lookUp, 'off')).join('')
        : undefined
    } catch (error) {
      if (error instanceof SubstitutionError) return undefined
      throw error
    }
  }
}

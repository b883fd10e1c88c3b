import type { Api } from '../../cluster/api.ts'
import type { ApplierPair } from '../../fleet/applier.ts'
import { evaluate, namesIn, parseTemplate, SubstitutionError } from '../../manifest/envsubst.ts'
import { entriesOf, mapAt } from '../../manifest/json.ts'
import { idOf, type KubeObject } from '../../manifest/object.ts'
import type { Vault } from '../../secrets/vault.ts'
import type { ResolveLive } from './payload.ts'

/** What a live cluster knows of one Kustomization's secret variables. */
export interface LiveVariables {
  resolve: ResolveLive
  /** A live name or key, with the template in place of any secret value in it. */
  templated(text: string): string
  /** The cluster's own copy of the Kustomization reads secrets, whatever Git now says. */
  isSensitive: boolean
}

export const NOTHING_LIVE: LiveVariables = {
  resolve: () => undefined,
  templated: (text) => text,
  isSensitive: false,
}

const SHORTEST_TRACEABLE = 4

/**
 * Reads the Secrets that a Kustomization's variables come from, but only those that the base
 * already names.
 */
export async function readLiveVariables(
  api: Api,
  { base, head = base }: ApplierPair,
  live: KubeObject | undefined,
  vault: Vault,
): Promise<LiveVariables> {
  const isSensitive = Boolean(live && head?.kind.policy(live, head.settings).apply.readsSecrets)
  const [before, after] = [base?.inputs.variables, head?.inputs.variables]
  if (!before || !after) return { ...NOTHING_LIVE, isSensitive }
  const references = before.sources.filter(({ kind }) => kind === 'Secret')
  const secrets = await Promise.all(
    references.map(async ({ namespace, name }) =>
      api.get(await api.resource('v1', 'Secret'), namespace, name),
    ),
  )
  const values = new Map(
    secrets
      .flatMap((secret) => entriesOf(mapAt(secret, 'data')))
      .map(([name, value]) => [
        name,
        Buffer.from(String(value), 'base64').toString().replaceAll('\n', ''),
      ]),
  )
  const templated = (text: string): string =>
    [...values].reduce(
      (result, [name, value]) =>
        value.length < SHORTEST_TRACEABLE
          ? result
          : result.replaceAll(value, () =>
              vault.conceal({ secret: true, template: `\${${name}}` }),
            ),
      text,
    )

  // A Secret that cannot be read might override any of the others, and one that the head drops no
  // longer counts.
  const named = new Set(after.sources.map(idOf))
  if (secrets.includes('forbidden') || !references.every((reference) => named.has(idOf(reference))))
    return { ...NOTHING_LIVE, templated, isSensitive }
  const read = new Set(
    references.filter(({ optional }, index) => optional || secrets[index]).map(idOf),
  )
  const isAllRead = after.unknownSources.every((source) => read.has(idOf(source)))
  const lookUp = (name: string): string | undefined => {
    const own = after.values.get(name)
    if (own && !vault.hasTokens(own.text)) return own.text
    return own && !own.secret ? undefined : values.get(name)
  }
  const isSettled = (name: string): boolean =>
    lookUp(name) !== undefined || (isAllRead && !after.values.has(name))
  const resolve: ResolveLive = (template) => {
    try {
      const pieces = parseTemplate(template)
      return template.startsWith('${') && pieces.flatMap(namesIn).every(isSettled)
        ? pieces.map((piece) => evaluate(piece, lookUp, 'all')).join('')
        : undefined
    } catch (error) {
      if (error instanceof SubstitutionError) return undefined
      throw error
    }
  }
  return { resolve, templated, isSensitive }
}

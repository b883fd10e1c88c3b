import { type Applier, lineageOf, renderedBy } from '../fleet/applier.ts'
import { fluxReferencesOf } from '../manifest/flux-references.ts'
import { at, isEqual, listAt } from '../manifest/json.ts'
import { idOf, type KubeObject, refOf } from '../manifest/object.ts'
import type { Vault } from '../secrets/vault.ts'
import type { Readiness } from './status.ts'

const LONGEST_MESSAGE = 600
const MOST_NAMED_OBJECTS = 5

/** Fixed words of the controllers and the API server, which say what went wrong without a value. */
const KNOWN_PHRASES = [
  'kustomization path not found',
  'kustomize build failed',
  'decryption failed',
  'post build failed',
  'variable not set',
  'dry-run failed',
  'health check failed',
  'Helm install failed',
  'Helm upgrade failed',
  'Helm rollback',
  'Helm test failed',
  "values don't meet the specifications of the schema",
  'execution error',
  'hooks failed',
  'field is immutable',
  'Invalid value',
  'Required value',
  'field not declared in schema',
  'namespace not specified',
  'no matches for kind',
  'denied the request',
  'exceeded quota',
  'is forbidden',
  'not found',
  'timeout waiting for',
  'context deadline exceeded',
  'stalled resources',
]

/**
 * The policy of a release always says yes, so a release is judged by where its values come from.
 */
function mayQuoteSecrets(applier: Applier, live: KubeObject, vault: Vault): boolean {
  const { kind, settings, object, policy, parent } = applier
  const objects = [object, ...renderedBy(applier).map((applied) => applied.object)]
  if (vault.hasSecrets(objects)) return true
  if (policy.trigger === 'interval' && kind.policy(live, settings).apply.readsSecrets) return true
  if (policy.trigger === 'interval' && policy.apply.readsSecrets) return true
  const readsSecretValues = [object, live].some((each) =>
    listAt(each, 'spec', 'valuesFrom').some((source) => at(source, 'kind') === 'Secret'),
  )
  // Another revision may have substituted a secret into the spec.
  const hasOtherInputs = ['values', 'postBuild', 'patches', 'postRenderers'].some(
    (field) => !isEqual(at(live, 'spec', field), at(object, 'spec', field)),
  )
  return (
    readsSecretValues ||
    (hasOtherInputs && lineageOf(parent).some((owner) => owner.policy.apply.readsSecrets))
  )
}

/** Whether a controller's message names an object, as Flux, Helm or the API server spell it. */
export function namesObject(message: string, id: string): boolean {
  const [kind = '', ...rest] = id.split('/')
  const words = message.split(/[\s[\]():,;']+/)
  const isNamedApart = words.includes(`"${rest.at(-1)}"`) || words.includes(rest.join('/'))
  return words.includes(id) || (isNamedApart && message.toLowerCase().includes(kind.toLowerCase()))
}

function rebuilt(message: string, applier: Applier): string {
  const ids = [
    ...renderedBy(applier).map(({ object }) => refOf(object)),
    ...fluxReferencesOf(applier.object).map(({ ref }) => ref),
  ].map(idOf)
  const named = ids.filter((id) => namesObject(message, id)).slice(0, MOST_NAMED_OBJECTS)
  const phrases = KNOWN_PHRASES.filter((phrase) => message.includes(phrase))
  const known = [phrases.join(', '), named.length > 0 && `(${named.join(', ')})`].filter(Boolean)
  const withheld = `${known.length > 0 ? 'The rest of the' : 'The'} message is withheld`
  const lead = known.length > 0 ? `${known.join(' ')}. ` : ''
  return `${lead}${withheld}, because it may quote a secret. Read it with kubectl describe.`
}

function withReason(reason: string, text: string): string {
  return /^[A-Za-z]{1,60}$/.test(reason) ? `${reason}: ${text}` : text
}

/** Cut at a space, so that the masker never meets half of a secret word. */
function brief(message: string): string {
  const text = message.replace(/\s+/g, ' ').trim()
  const kept = text.length > LONGEST_MESSAGE ? text.slice(0, LONGEST_MESSAGE) : undefined
  return kept === undefined ? text.replace(/[^.]$/, '$&.') : kept.replace(/\S*$/, '…')
}

/** Why an applier fails. The result still has to pass the masker. */
export function describeFailure(
  { reason, message }: Readiness,
  applier: Applier,
  live: KubeObject,
  vault: Vault,
): string {
  // A chart or another revision may hold a Secret of which this plan knows nothing.
  const isWithheld = /secret/i.test(message) || mayQuoteSecrets(applier, live, vault)
  return withReason(reason, isWithheld ? rebuilt(message, applier) : brief(message))
}

/** Why a source fails. Its address may hold a login, a signature or a substituted secret. */
export function describeSourceFailure({ reason, message }: Readiness, applier: Applier): string {
  const isWithheld = lineageOf(applier.parent).some(({ policy }) => policy.apply.readsSecrets)
  const withoutLogins = message.replace(/\/\/[^/\s]*@/g, '//').replace(/\?[^\s"']+/g, '')
  return withReason(reason, isWithheld ? rebuilt(message, applier) : brief(withoutLogins))
}

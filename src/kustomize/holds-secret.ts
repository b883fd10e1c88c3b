import { isKubeObject } from '../manifest/object.ts'
import { splitDocuments, tryParseYaml } from '../manifest/yaml.ts'
import { seal } from '../secrets/conceal.ts'
import { secretSpansIn } from '../secrets/spans.ts'
import { Vault } from '../secrets/vault.ts'

const SECRET = /^kind: Secret$/m
const DEFINITION = /^kind: CustomResourceDefinition$/m
const SPELLS_A_SECRET = /kind\W+Secret\b|stringData|secretGenerator/

/**
 * The search parses slowly, and most of what charts print are schemas that only speak of secrets.
 */
const isPlainDefinition = (document: string): boolean =>
  DEFINITION.test(document) && !SPELLS_A_SECRET.test(document)

/** A Secret that a controller is to fill, such as a token's or a webhook's, has nothing to hide. */
function isEmptySecret(document: string): boolean {
  const [object, ...others] = tryParseYaml(document)
  const vault = new Vault()
  return (
    others.length === 0 &&
    isKubeObject(object) &&
    !vault.hasTokens(seal(object, vault, 'nowhere').object)
  )
}

/** Whether what kustomize or helm printed holds a Secret's values, at any depth. */
export function holdsSecret(output: string): boolean {
  const documents = splitDocuments(output)
  return (
    documents.some((document) => SECRET.test(document) && !isEmptySecret(document)) ||
    documents.some((document) => !isPlainDefinition(document) && secretSpansIn(document).length > 0)
  )
}

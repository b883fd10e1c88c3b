import { splitDocuments } from '../manifest/yaml.ts'
import { secretSpansIn } from '../secrets/spans.ts'

const SECRET = /^kind: Secret$/m
const DEFINITION = /^kind: CustomResourceDefinition$/m
const SPELLS_A_SECRET = /kind\W+Secret\b|stringData|secretGenerator/

/**
 * The search parses slowly, and most of what charts print are schemas that only speak of secrets.
 */
const isPlainDefinition = (document: string): boolean =>
  DEFINITION.test(document) && !SPELLS_A_SECRET.test(document)

/** Whether what kustomize or helm printed holds a Secret, at any depth. */
export function holdsSecret(output: string): boolean {
  return (
    SECRET.test(output) ||
    splitDocuments(output).some(
      (document) => !isPlainDefinition(document) && secretSpansIn(document).length > 0,
    )
  )
}

import { documentsOf, type TreeFile, textOf } from '../files/tree.ts'
import { isMap, mapScalars } from '../manifest/json.ts'
import { hasCiphertext, isCiphertext } from '../secrets/sops.ts'

export interface Ciphertext {
  text: string
  /**
   * The map keys above the value. sops authenticates a value together with these, and leaves list
   * positions out.
   */
  keys: string[]
}

/** The encrypted values of a YAML, JSON or dotenv file. */
export function ciphertextsIn(file: TreeFile): Ciphertext[] {
  if (!hasCiphertext(textOf(file))) return []
  const found: Ciphertext[] = []
  const documents = documentsOf(file).filter(isMap)
  for (const document of documents) {
    mapScalars({ ...document, sops: undefined }, (text, pointer) => {
      if (typeof text === 'string' && isCiphertext(text))
        found.push({ text, keys: pointer.filter((step) => typeof step === 'string') })
      return text
    })
  }
  if (documents.length > 0) return found
  return textOf(file)
    .split(/\r?\n/)
    .map((line) => ({
      keys: [line.slice(0, line.indexOf('='))],
      text: line.slice(line.indexOf('=') + 1),
    }))
    .filter(({ text, keys }) => isCiphertext(text) && keys[0] !== 'sops_mac')
}

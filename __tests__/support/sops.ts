import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { once } from '../../src/lib/memo.ts'
import { newDirectory, output, writeTree } from './programs.ts'

export const SOPS_TOOLS = ['sops', 'age-keygen']

async function newKey() {
  const identity = await output('age-keygen', [])
  return { secret: /AGE-SECRET-KEY-\S+/.exec(identity)[0], recipient: /age1\S+/.exec(identity)[0] }
}

const ownKey = once(newKey)

/** A file encrypted by the real sops, which can then be edited as its owner would. */
export async function encrypt(name, content, ...flags) {
  const key = await ownKey()
  const cwd = writeTree(newDirectory(), { [name]: content })
  const sops = async (...args) => {
    await output('sops', args, {
      cwd,
      env: { SOPS_AGE_KEY: key.secret, SOPS_DISABLE_VERSION_CHECK: '1' },
    })
    return readFileSync(join(cwd, name), 'utf8')
  }
  return {
    text: await sops('encrypt', '--in-place', '--age', key.recipient, ...flags, name),
    set: (path, value) => sops('set', name, path, JSON.stringify(value)),
    async addRecipient() {
      writeTree(cwd, {
        '.sops.yaml': `creation_rules:\n  - age: ${key.recipient},${(await newKey()).recipient}\n`,
      })
      return sops('updatekeys', '--yes', name)
    },
  }
}

export const encryptData = (content) =>
  encrypt('secret.yaml', content, '--encrypted-regex', '^(data|stringData)$')

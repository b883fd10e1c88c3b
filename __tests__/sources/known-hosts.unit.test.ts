import { describe, expect, it } from 'vitest'
import { memoryTree } from '../../src/files/tree.ts'
import { KnownHosts } from '../../src/sources/remote/known-hosts.ts'

const ADDRESS = 'https://git.example.org/acme/apps'
const repository = (url: string): string =>
  `apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nspec:\n  url: ${url}\n`

function serves(path: string, text: string, address = ADDRESS): Promise<boolean> {
  const hosts = new KnownHosts(
    memoryTree([[path, Buffer.from(text)]]),
    async () => 'git@origin.example.org:acme/fleet',
  )
  return hosts.servesGit(new URL(address))
}

describe('catch-all Git credentials', () => {
  it.each([
    ['a GitRepository', 'a.yaml', repository('ssh://git@Git.Example.org/acme/other')],
    [
      'one in JSON',
      'a.json',
      `{"apiVersion":"source.toolkit.fluxcd.io/v1","kind":"GitRepository","spec":{"url":"${ADDRESS}"}}`,
    ],
    [
      'a remote base',
      'a/kustomization.yaml',
      'resources: ["git@git.example.org:acme/other//base?ref=v1"]',
    ],
    ['a submodule', '.gitmodules', `[submodule "a"]\r\n\turl = ${ADDRESS}.git\r\n`],
  ])('go to the host of %s', async (_, path, text) => expect(await serves(path, text)).toBe(true))

  it.each([
    ['a ConfigMap', 'a.yaml', `apiVersion: v1\nkind: ConfigMap\ndata:\n  url: ${ADDRESS}\n`],
    [
      'a source that is only text',
      'a.yaml',
      `kind: ConfigMap\ndata:\n  a: ${JSON.stringify(repository(ADDRESS))}\n`,
    ],
    [
      'a chart repository',
      'a.yaml',
      repository(ADDRESS).replace('GitRepository', 'HelmRepository'),
    ],
    ['a comment', 'a.yaml', `${repository('https://other.example.org/a')}# url: ${ADDRESS}\n`],
    ['a list in values', 'values.yaml', `resources:\n- ${ADDRESS}\n`],
    ['a downloaded manifest', 'kustomization.yaml', `resources: [${ADDRESS}/all.yaml]`],
    [
      'the login of another address',
      'a.yaml',
      repository('https://git.example.org@other.example.org/a'),
    ],
  ])('do not go to a host that only %s names', async (_, path, text) =>
    expect(await serves(path, text)).toBe(false),
  )

  it("go to the origin's host, but over plain HTTP only where the base does", async () => {
    expect(await serves('a.yaml', '', 'https://origin.example.org/acme/other')).toBe(true)
    const plain = ADDRESS.replace('https', 'http')
    expect(await serves('a.yaml', repository(ADDRESS), plain)).toBe(false)
    expect(await serves('a.yaml', repository(plain), plain)).toBe(true)
  })
})

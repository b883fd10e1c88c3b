import { readFileSync } from 'node:fs'
import { expect, it } from 'vitest'
import { actionHelpUrl } from '../../src/app/help-url.ts'
import { PROBLEM_CODES } from '../../src/plan/codes.ts'

it('has one entry in the troubleshooting page for each code that a finding links to', () => {
  const page = readFileSync(new URL('../../docs/guide/troubleshooting.md', import.meta.url), 'utf8')
  const entries = [...page.matchAll(/^### `(.*)`$/gm)].map(([, code]) => code)
  expect(entries.sort()).toEqual([...PROBLEM_CODES].sort())
})

it("finds that page in the action's own repository, at the ref that the workflow uses", () => {
  const env = { GITHUB_ACTION_REPOSITORY: 'tools/plan', GITHUB_ACTION_REF: 'v1' }
  expect(actionHelpUrl('https://host.example', env)).toBe(
    'https://host.example/tools/plan/blob/v1/docs/guide/troubleshooting.md',
  )
  expect(actionHelpUrl('https://host.example', {})).toBeUndefined()
})

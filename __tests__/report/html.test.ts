import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest'
import { findOnPath } from '../../src/programs/find.ts'
import { renderHtml } from '../../src/report/html/render.ts'
import { openBrowser } from '../support/browser.ts'
import { created, deleted, drifted, field, planOf, problem, times } from '../support/plans.ts'
import { newDirectory, writeTree } from '../support/programs.ts'

const MARKUP = `"'></pre></script><img src=x><b id=forged>`
const appliedBy = ['Kustomization/flux-system/flux-system', 'Kustomization/flux-system/apps']
const PLAN = planOf(
  [
    ...times(12, (index) =>
      drifted(`ConfigMap/shop/c${index}`, [field('data.fish', 'cod', `pike${index}`)], {
        appliedBy,
      }),
    ),
    ...times(3, (index) =>
      drifted(`Service/shop/s${index}`, [field('spec.port', 80, 81)], { appliedBy }),
    ),
    deleted('PersistentVolumeClaim/shop/data', { cluster: 'test', risks: ['data-loss'] }),
    created(
      `Secret/shop/${MARKUP}`,
      { [MARKUP]: MARKUP },
      { cluster: MARKUP, risks: [MARKUP], source: { file: MARKUP } },
    ),
  ],
  {
    errors: [problem(MARKUP, MARKUP, { cluster: MARKUP, id: MARKUP })],
    unchecked: times(9, (index) =>
      problem('offline', 'It was left out.', { id: `HelmRelease/shop/r${index}` }),
    ),
  },
)

// The test tools do not include a browser, so this runs wherever one is installed.
describe.skipIf(!findOnPath('chromium'))('the HTML page, in Chromium', () => {
  let browser: Awaited<ReturnType<typeof openBrowser>>
  let url: string
  beforeAll(async () => {
    const page = renderHtml(PLAN, { repositoryUrl: 'https://host.example/a/b' })
    url = pathToFileURL(join(writeTree(newDirectory(), { 'plan.html': page }), 'plan.html')).href
    browser = await openBrowser()
  })
  beforeEach(() => browser.open(url))
  afterAll(() => browser.close())

  const visible = (selector) =>
    browser.evaluate(
      `[...document.querySelectorAll('${selector}')].filter((each) => !each.closest('[hidden]')).map((each) => each.textContent)`,
    )
  const choose = (name, value) =>
    browser.evaluate(`{
      const select = document.querySelector('[name=${name}]')
      select.value = ${JSON.stringify(value)}
      select.dispatchEvent(new Event('input', { bubbles: true }))
    }`)

  it('makes no request, and keeps text as text', async () => {
    expect(
      new Set(browser.eventsOf('Network.requestWillBeSent').map(({ request }) => request.url)),
    ).toEqual(new Set([url]))
    expect([
      ...browser.eventsOf('Runtime.exceptionThrown'),
      ...browser.eventsOf('Log.entryAdded'),
    ]).toEqual([])
    expect(await visible('img, #forged')).toEqual([])
    expect(await visible('.is-errors')).toEqual([expect.stringContaining(`${MARKUP}: ${MARKUP}`)])
  })

  it('searches names and diffs, down to the members of a shared diff', async () => {
    await browser.press('/', ...'shop/s1')
    expect(await visible('.item li')).toEqual(['Service/shop/s1'])
    expect(await visible('nav summary, nav a')).toEqual(['prod', ...appliedBy, '~ Service/shop/s1'])
    await browser.press('Escape', ...'PIKE7')
    expect(await visible('nav a, output')).toEqual(['1 of 17 changes', '~ ConfigMap/shop/c7'])
  })

  it('opens a long list for a search, down to the matching entry, and says when nothing matches', async () => {
    const shown = '.finding [open] li, #nothing'
    await browser.press('/', ...'shop/r7')
    expect(await visible(shown)).toEqual(['HelmRelease/shop/r7'])
    await browser.press('x')
    expect(await visible(shown)).toEqual([expect.stringContaining('Nothing matches')])
    await browser.press('Escape')
    expect(await visible(shown)).toEqual([])
  })

  it.each([
    ['action', 'deleted'],
    ['risk', 'data-loss'],
    ['cluster', 'test'],
  ])('filters by %s', async (name, value) => {
    await choose(name, value)
    expect(await visible('.item > summary')).toEqual([
      expect.stringContaining('PersistentVolumeClaim/shop/data'),
    ])
  })

  it('leads from the tree to a diff by keyboard', async () => {
    await browser.press('/', ...'c11')
    while (!(await browser.evaluate(`document.activeElement.matches('nav a')`)))
      await browser.press('Tab')
    await browser.press('Enter')
    expect(await visible('[open] > :focus ~ pre')).toEqual([expect.stringContaining('pike11')])
  })

  it('follows dark mode', async () => {
    const background = async (value) => {
      await browser.send('Emulation.setEmulatedMedia', {
        features: [{ name: 'prefers-color-scheme', value }],
      })
      return browser.evaluate('getComputedStyle(document.body).backgroundColor')
    }
    expect([await background('light'), await background('dark')]).toEqual([
      'rgb(255, 255, 255)',
      'rgb(13, 17, 23)',
    ])
  })
})

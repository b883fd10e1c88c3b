import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import fc from 'fast-check'
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest'
import { findOnPath } from '../../src/programs/find.ts'
import { renderJson } from '../../src/report/formats.ts'
import { renderHtml } from '../../src/report/html/render.ts'
import { openBrowser } from '../support/browser.ts'
import { generatedPlans } from '../support/generated-plans.ts'
import {
  created,
  deleted,
  drifted,
  field,
  imageBump,
  planOf,
  problem,
  times,
} from '../support/plans.ts'
import { newDirectory, writeTree } from '../support/programs.ts'

const MARKUP = `"'></pre></script><img src=x><b id=forged>`
const appliedBy = ['Kustomization/flux-system/flux-system', 'Kustomization/flux-system/apps']
const source = { file: 'apps/jobs.yaml', line: 9 }
const label = field('metadata.labels.team', 'north', 'south')
const PLAN = planOf(
  [
    ...times(12, (index) =>
      drifted(`ConfigMap/shop/c${index}`, [field('data.fish', 'cod', `pike${index}`), label], {
        appliedBy,
      }),
    ),
    ...times(5, (index) =>
      drifted(`Service/shop/s${index}`, [field('spec.host', 'old', `s${index}.example`)], {
        appliedBy,
      }),
    ),
    imageBump('web', '1.0.0', '1.0.1', { appliedBy }),
    drifted('Job/shop/migrate', [{ ...field('spec.step', 'one', 'two'), source }], {
      appliedBy,
      risks: ['recreate'],
    }),
    created(
      'ConfigMap/shop/made-2',
      {},
      { appliedBy, replaces: 'ConfigMap/shop/made-1', fields: [field('data.a', 1, 2)] },
    ),
    deleted('ConfigMap/shop/made-1', { appliedBy, replacedBy: 'ConfigMap/shop/made-2' }),
    deleted('PersistentVolumeClaim/shop/data', { cluster: 'test', risks: ['data-loss'] }),
    created(
      `Secret/shop/${MARKUP}`,
      { [MARKUP]: MARKUP },
      { cluster: MARKUP, risks: [MARKUP], source: { file: MARKUP } },
    ),
  ],
  {
    errors: [problem(MARKUP, MARKUP, { cluster: MARKUP, id: MARKUP })],
    warnings: [
      problem('held-up', 'It waits.', { cluster: 'test', id: 'PersistentVolumeClaim/shop/data' }),
    ],
    unchecked: times(9, (index) =>
      problem('offline', 'It was left out.', {
        cluster: index === 4 ? 'edge' : 'prod',
        id: `HelmRelease/shop/r${index}`,
      }),
    ),
    untouched: [
      { cluster: 'prod', kustomization: 'a/b', id: 'Role/shop/idle', reason: 'suspended' },
    ],
  },
)
// The action's page links to the repository and the docs.
const LINKS = { repositoryUrl: 'https://host.example/a/b', helpUrl: 'https://host.example/help' }

// The test tools do not include a browser, so this runs wherever one is installed.
describe.skipIf(!findOnPath('chromium'))('the HTML page, in Chromium', () => {
  let browser: Awaited<ReturnType<typeof openBrowser>>
  let url: string
  const save = (plan, links) => {
    const directory = writeTree(newDirectory(), { 'plan.html': renderHtml(plan, links) })
    return pathToFileURL(join(directory, 'plan.html')).href
  }
  beforeAll(async () => {
    url = save(PLAN, LINKS)
    browser = await openBrowser()
  })
  beforeEach(async () => {
    await browser.resize(1200, 700)
    await browser.open(url)
  })
  afterAll(() => browser.close())

  const visible = (selector) =>
    browser.evaluate(
      `all(${JSON.stringify(selector)}).filter((each) => each.checkVisibility()).map((each) => each.innerText.trim())`,
    )
  const choose = (name, value) =>
    browser.evaluate(`{
      const control = document.querySelector('[name=${name}]')
      control.value = ${JSON.stringify(value)}
      control.dispatchEvent(new Event('input', { bubbles: true }))
    }`)
  const follow = (text, within = 'nav') =>
    browser.evaluate(
      `all('${within} a').find((link) => link.textContent.includes('${text}')).click()`,
    )
  const focused = () => browser.evaluate('document.activeElement.textContent')
  const topOf = (selector) =>
    browser.evaluate(`document.querySelector('${selector}').getBoundingClientRect().top`)
  const until = (condition) =>
    expect.poll(() => browser.evaluate(condition), { timeout: 20_000 }).toBe(true)

  it('makes no request, and keeps text as text', async () => {
    expect(
      new Set(browser.eventsOf('Network.requestWillBeSent').map(({ request }) => request.url)),
    ).toEqual(new Set([url]))
    expect([
      ...browser.eventsOf('Runtime.exceptionThrown'),
      ...browser.eventsOf('Log.entryAdded'),
    ]).toEqual([])
    expect(await browser.evaluate(`all('img, #forged').length`)).toBe(0)
    expect(await visible('.is-errors')).toEqual([expect.stringContaining(`${MARKUP}: ${MARKUP}`)])
  })

  it('searches names and diffs, down to the members of a shared diff', async () => {
    await browser.press('/', ...'shop/s1')
    expect(await visible('.item li')).toEqual(['Service/shop/s1'])
    expect(await visible('nav a')).toEqual(['prod', ...appliedBy, '~ Service/shop/s1'])
    await browser.press('Escape', ...'PIKE7')
    expect(await visible('nav a[href], output')).toEqual(['1 of 23 changes', '~ ConfigMap/shop/c7'])
    expect(await visible('.item pre')).toEqual([expect.stringContaining('pike7')])
  })

  it.each([
    ['a file', 'jobs.yaml', 'nav a[href]', 'Job/shop/migrate'],
    ['a cluster', 'test', 'nav a[href]', 'PersistentVolumeClaim/shop/data'],
    ['a risk', 'pods restart', 'nav a[href]', 'Deployment/shop/web'],
    ['a folded value', 's3.example', '.item li', 'Service/shop/s3'],
    ['an untouched object', 'shop/idle', '.note', 'Role/shop/idle'],
    ['a version', '1.0.1', 'tr[data-changes]', '1.0.1'],
    ['the code of a finding', 'held-up', '.finding', 'It waits.'],
  ])('finds %s', async (_, words, selector, wanted) => {
    await choose('search', words)
    expect(await visible(selector)).toEqual([expect.stringContaining(wanted)])
  })

  it('opens a long list for a search, and says when nothing matches', async () => {
    const shown = '.finding li, #nothing'
    await browser.press('/', ...'shop/r7')
    expect(await visible(shown)).toEqual([
      expect.stringMatching(/^HelmRelease.shop.r7 · prod\s+It was/),
    ])
    await browser.press('x')
    expect(await visible(shown)).toEqual([expect.stringContaining('Nothing matches')])
    await browser.press('Escape')
    expect(await visible(shown)).toEqual([])
  })

  it.each([
    ['action', 'deleted', ['renamed to']],
    ['risk', 'data-loss', []],
    ['cluster', 'test', []],
  ])('filters by %s, and keeps only the findings that belong', async (name, value, others) => {
    await choose(name, value)
    expect(await visible('.item > summary, .finding')).toEqual(
      ['PersistentVolumeClaim/shop/data is', 'It waits.', ...others].map((text) =>
        expect.stringContaining(text),
      ),
    )
  })

  it("shows only a cluster's own part of a repeated finding, and opens no other list", async () => {
    await choose('cluster', 'edge')
    expect((await visible('.finding')).join()).toMatch(
      /^HelmRelease.shop.r4 · edge\s+It was left out.$/,
    )
    await choose('cluster', 'prod')
    expect(await visible('.finding li, .note')).toEqual([])
  })

  it('gives an object one view with all its fields, at an address of its own', async () => {
    await follow('shop/c3')
    const view = [expect.stringMatching(/shop\/c3 drifted.*pike3.*south/s)]
    expect(await visible('.object, #plan')).toEqual(view)
    expect(await topOf('.current')).toBeGreaterThanOrEqual(await topOf('nav'))
    const address = await browser.evaluate('location.href')
    expect(address).toBe(`${url}#prod/ConfigMap/shop/c3`)
    await browser.open('about:blank')
    await browser.open(address)
    expect(await visible('.object, #plan')).toEqual(view)
    await follow('Job/shop/migrate')
    expect(await visible('.object pre')).toEqual([expect.stringMatching(/- one\s+\+ two/)])
  })

  it('goes back from an object to where the reader was', async () => {
    await browser.evaluate('scrollTo(0, 500)')
    await follow('shop/s2', '#plan')
    expect(await visible('.object h2')).toEqual(['Service/shop/s2 drifted'])
    await browser.evaluate('history.back()')
    await until(`scrollY === 500 && !document.querySelector('.current')`)
  })

  it('applies the filter that Back restores', async () => {
    await browser.press('/', ...'c11')
    await browser.open('about:blank')
    await Promise.all([browser.loaded(), browser.evaluate('setTimeout(() => history.back())')])
    await until(`document.querySelector('output').value === '1 of 23 changes'`)
  })

  it('jumps to a section without covering it', async () => {
    await browser.resize(820, 500)
    await until(
      `document.documentElement.style.getPropertyValue('--bar') === form.offsetHeight + 'px'`,
    )
    await follow('Warnings', 'header')
    const below = (await topOf('#warnings')) - (await browser.evaluate('form.offsetHeight'))
    expect([below >= 0, below < 20]).toEqual([true, true])
  })

  it('makes the tree one stop for Tab, and walks it with the arrow keys', async () => {
    await browser.evaluate('form.elements.expand.focus()')
    await browser.press('Tab', 'ArrowLeft', 'ArrowDown', 'ArrowDown', 'ArrowLeft', 'ArrowDown')
    expect(await focused()).toBe('test')
    await browser.press('ArrowUp', 'ArrowRight', 'ArrowRight', 'ArrowRight', 'ArrowDown', 'Enter')
    expect(await visible('.object h2')).toEqual(['ConfigMap/shop/c1 drifted'])
    await browser.press('ArrowLeft')
    expect(await focused()).toBe(appliedBy[1])
    await browser.press('Tab')
    expect(await focused()).toBe('← The whole plan')
  })

  it("has the deletion on a phone's first screen", async () => {
    await browser.resize(375, 667)
    expect(await topOf('.is-deleted')).toBeLessThan(600)
    expect(await browser.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(375)
  })

  it.each([
    ['of the command', {}, 35],
    ['of the action', LINKS, 36],
  ])(
    'agrees with the JSON in its filters, search and tree, on the page %s',
    async (_, links, seed) => {
      const plans = generatedPlans.filter(
        ({ changes }) => changes.length > 20 && changes.length < 40,
      )
      for (const plan of fc.sample(plans, { seed, numRuns: 2 })) {
        const { changes } = JSON.parse(renderJson(plan))
        await browser.open(save(plan, links))
        const [{ cluster, id, source }] = changes
        const filters = [
          ['action', 'deleted', (change) => change.action === 'deleted'],
          ['action', 'created', (change) => change.action === 'created'],
          ['risk', 'restart', (change) => change.risks.includes('restart')],
          ['cluster', cluster, (change) => change.cluster === cluster],
          ['search', /\/o\d+x/.exec(id)[0], (change) => change.id.includes(/\/o\d+x/.exec(id)[0])],
          ['search', source.file, (change) => change.source.file === source.file],
        ]
        for (const [name, value, matches] of filters) {
          await choose(name, value)
          const wanted = changes.filter(matches)
          const [counter, addresses, cards] = await browser.evaluate(`[
          form.elements.count.value,
          all('nav a[href]').filter((link) => link.checkVisibility()).map((link) => link.hash),
          all('.item:not([hidden])').map((item) => item.textContent).join(),
        ]`)
          expect([counter, addresses.sort()]).toEqual([
            expect.stringContaining(`${wanted.length} of ${changes.length} change`),
            wanted.map((change) => `#${change.cluster}/${change.id}`).sort(),
          ])
          expect(wanted.filter((change) => !cards.includes(change.replaces ?? change.id))).toEqual(
            [],
          )
          await choose(name, '')
        }

        const views = await browser.evaluate(`Object.fromEntries(all('nav a[href]').map((link) => {
        link.click()
        return [link.hash, all('.current').map((view) => view.textContent).join()]
      }))`)
        const missing = changes.flatMap((change) => {
          const values = change.fields.flatMap(({ path, after }) => [path, after])
          const view = views[`#${change.cluster}/${change.id}`]
          const wanted = [change.id, change.cluster, change.source.file, ...values]
          return wanted.filter((text) => !view.includes(text))
        })
        expect(missing).toEqual([])
      }
    },
  )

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

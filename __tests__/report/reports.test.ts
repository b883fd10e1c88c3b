import fc from 'fast-check'
import { marked } from 'marked'
import { describe, expect, it } from 'vitest'
import { emptyPlan } from '../../src/plan/plan.ts'
import { renderMarkdown } from '../../src/report/markdown/render.ts'
import { renderText } from '../../src/report/text.ts'

const planWith = (parts) => ({
  ...emptyPlan('a'.repeat(40), 'b'.repeat(40)),
  clusters: ['a', 'b', 'c'].map((path) => ({ path, affected: true, planned: true, target: 'git' })),
  ...parts,
})
const change = (rest) => ({
  cluster: 'a',
  kustomization: 'flux-system/apps',
  id: 'Deployment/shop/web',
  apiVersion: 'v1',
  action: 'drifted',
  cause: 'change',
  risks: [],
  fields: [],
  ...rest,
})
const field = (before, after, path = 'spec.template.spec.containers[name=web].image') => ({
  fields: [{ path, before, after, cause: 'change' }],
})
const problem = (message) => ({ code: 'build-failed', message })

describe('reports', () => {
  it('put danger first, and never collapse a deletion', () => {
    const changes = [
      change(field('web:1', 'web:2')),
      change({ id: 'Namespace/old', action: 'deleted', risks: ['data-loss'] }),
      change({ id: 'Service/shop/web', cause: 'existing-drift' }),
    ]
    const text = renderMarkdown(
      planWith({
        changes,
        errors: [problem('bad')],
        unchecked: [problem('unknown')],
        warnings: [problem('odd')],
      }),
    )
    expect(text).toMatch(
      /1 error.*Errors.*Unchecked.*Destructive.*Namespace\/old.*data loss.*Warnings.*`web` \| `1` \| `2`.*<details>.*Existing drift.*bbbbbbb/s,
    )
    expect(text.indexOf('Namespace/old')).toBeLessThan(text.indexOf('<details>'))
  })

  it('never read as "no changes" when something is wrong or unknown', () => {
    for (const parts of [{ errors: [problem('bad')] }, { unchecked: [problem('unknown')] }]) {
      expect(renderMarkdown(planWith(parts)) + renderText(planWith(parts), false)).not.toMatch(
        /no changes|✅/i,
      )
    }
  })

  it('show an equal diff once, and mark the outlier', () => {
    const changes = [
      change(field('x:1', 'x:2')),
      change({ cluster: 'b', ...field('x:1', 'x:2') }),
      change({ cluster: 'c', ...field('x:1', 'x:9') }),
    ]
    const summaries = renderMarkdown(planWith({ changes })).match(/<summary>.*/g)
    expect(summaries).toEqual([
      expect.stringMatching(/in <code>c<\/code>.*differs from 2 other clusters/),
      expect.stringMatching(/in <code>a<\/code>, <code>b<\/code><\/summary>/),
    ])
  })

  it('show a regenerated object as one rename', () => {
    const changes = [
      change({ id: 'ConfigMap/p-1', action: 'deleted', replacedBy: 'ConfigMap/p-2' }),
      change({
        id: 'ConfigMap/p-2',
        action: 'created',
        replaces: 'ConfigMap/p-1',
        ...field('x', 'z', 'data.a'),
      }),
    ]
    expect(renderMarkdown(planWith({ changes }))).toMatch(
      /^(?!.*Destructive).*p-1<\/code> renamed to <code>p-2.*- x\n\+ z/s,
    )
  })

  it('diff a long text by its lines, and tell a number from its text', () => {
    const lines = Array.from({ length: 40 }, (_, index) => `line ${index}\n`).join('')
    const text = renderText(
      planWith({
        changes: [
          change(field(lines, lines.replace('line 20', 'edited'))),
          change({ id: 'Other/a', ...field(1, '1') }),
        ],
      }),
      false,
    )
    expect(text).toMatch(/^(?!.*line 5\n).*line 19\n +- line 20\n +\+ edited\n.*- 1\n +\+ "1"/s)
  })

  it('keep any text inert and within any budget', () => {
    const hostile = fc
      .array(
        fc.constantFrom(
          '`',
          '```',
          '\n',
          '|',
          '\\',
          '<img>',
          '</details>',
          '@name',
          '[a](b)',
          '*',
          '::x::',
          '##[x]',
          ' ',
          'www.a.example',
          '\u001b',
          '💥',
        ),
        { maxLength: 8 },
      )
      .map((parts) => parts.join(''))
    const check = (text, bytes) => {
      const place = { cluster: text, kustomization: text, id: text, source: { file: text } }
      const changes = [
        change({ ...place, ...field(text, `${text}!`), risks: [text] }),
        change({ ...place, id: `${text}!`, action: 'deleted' }),
      ]
      const plan = planWith({
        changes,
        errors: [{ ...place, code: text, message: text }],
        untouched: [{ ...place, reason: text }],
      })
      const markdown = renderMarkdown(plan, { bytes, repositoryUrl: 'https://host.example/a/b' })
      expect(Buffer.byteLength(markdown)).toBeLessThanOrEqual(bytes)
      expect(
        marked
          .parse(markdown)
          .replace(/<code.*?<\/code>|<a href="https:\/\/host.example\/[^"]*">/gs, ''),
      ).not.toMatch(/@name|<img|<a |<em>|www|::x/)
      expect(
        renderText(plan, false)
          .split('\n')
          .filter((line) => /^\s*::|##\[/.test(line) || line.includes('\u001b')),
      ).toEqual([])
    }
    fc.assert(fc.property(hostile, fc.integer({ min: 1500, max: 6000 }), check), {
      seed: 9,
      numRuns: 500,
    })
  })
})

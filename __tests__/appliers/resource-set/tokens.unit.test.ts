import fc from 'fast-check'
import { expect, it } from 'vitest'
import { TemplateError, tokenize } from '../../../src/appliers/resource-set/template/tokens.ts'
import { translate } from '../../../src/appliers/resource-set/template/translate.ts'

const SEEDED = { seed: 16, numRuns: 2000 }

const outline = (template: string): (string | string[])[] =>
  tokenize(template).map((piece) =>
    'text' in piece
      ? piece.text
      : piece.tokens.flatMap(({ type, text }) => (type === 'space' ? [] : [text])),
  )

it.each([
  ['a <<- " >> " ->> b', ['a', ['" >> "'], 'b']],
  ['a <<-3>> b', ['a ', ['-3'], ' b']],
  ['a\r\n<<- /* >> */ ->>\r\nb', ['a', 'b']],
  ['{{ x }} << $v:=(f .a.b)|g >>', ['{{ x }} ', ['$v', ':=', '(', 'f', '.a', '.b', ')', '|', 'g']]],
  ['<< `a\n>>` >>', [['`a\n>>`']]],
])('splits %j', (template, expected) => {
  expect(outline(template)).toEqual(expected)
})

it('gives back the texts and tokens that a template was made of', () => {
  const text = fc.string({ unit: fc.constantFrom(...'a>{}"`\n -é'), minLength: 1 })
  const quoted = fc
    .string({ unit: fc.constantFrom(...'a<>"\\ -') })
    .map((each) => JSON.stringify(each))
  const tokens = fc.array(
    fc.oneof(quoted, fc.constantFrom('inputs', '.key', '$v', '-1.5', '|', '(', ')', ':=')),
  )
  fc.assert(
    fc.property(fc.array(fc.tuple(text, tokens)), (parts) => {
      const template = parts
        .map(([before, action]) => `${before}<< ${action.join(' ')} >>`)
        .join('')
      expect(outline(template)).toEqual(parts.flat())
    }),
    SEEDED,
  )
})

it("either refuses any text at a place in it, or translates it without Helm's functions and with its blocks closed", () => {
  const words = [
    'inputs',
    '.Files',
    '$',
    '.',
    'if',
    'else',
    'end',
    'range',
    'define',
    'block',
    '"x"',
    '`\n`',
    '(',
    ')',
    '|',
  ]
  const unsafe = ['lookup', 'tpl', 'getHostByName', '}}', '{{', '>>', '<<', '"']
  const action = fc.array(fc.constantFrom(...words, ...words, ...unsafe), { maxLength: 3 })
  let accepted = 0
  fc.assert(
    fc.property(fc.array(action, { minLength: 1, maxLength: 3 }), (actions) => {
      const template = actions.map((each) => `<< ${each.join(' ')} >>`).join('')
      let code: string[]
      try {
        code = translate(template, 't', true).map((line) =>
          line.action.replace(/"(\\.|[^"\\])*"/g, '""'),
        )
      } catch (error) {
        if (!(error instanceof TemplateError)) throw error
        expect(template.slice(error.offset)).toMatch(/^<</)
        return
      }
      accepted++
      expect(code.join(' ')).not.toMatch(/lookup|tpl|getHostByName|[{}\n]|\$(?!\w)/)
      const count = (keyword: RegExp): number => code.filter((line) => keyword.test(line)).length
      expect(count(/^end$/)).toBe(count(/^(if|range|define) /))
    }),
    SEEDED,
  )
  expect(accepted).toBeGreaterThan(50)
})

import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { evaluate, parseTemplate, SubstitutionError } from '../../src/manifest/envsubst.ts'
import { execute } from '../support/programs.ts'
import { suite } from '../support/suite.ts'

const VARIABLES = { V: 'Hello-World', P: 'a/b/c.tar.gz', E: '', N: '2', W: 'größe' }

function substitute(text, strict = 'off') {
  try {
    return parseTemplate(text)
      .map((piece) => evaluate(piece, (name) => VARIABLES[name], strict))
      .join('')
  } catch (error) {
    if (error instanceof SubstitutionError) return 'fails'
    throw error
  }
}

describe('strict substitution', () => {
  it.each([
    ['${U}', 'fails', 'fails'],
    ['${U^^}', '', 'fails'],
    ['${E}${U:=d}', 'd', 'd'],
    ['${V:=${U}}', 'fails', 'fails'],
  ])('gives %s as %j in Flux 2.8 and %j in 2.9', (text, before, since) => {
    expect([substitute(text, 'bare'), substitute(text, 'all')]).toEqual([before, since])
  })
})

suite('substitution beside flux envsubst', ['flux'], () => {
  const { expression } = fc.letrec((tie) => {
    const word = fc.constantFrom(
      'd',
      'l',
      'a b',
      '*/',
      '.*',
      '?',
      '[a-c]',
      '[',
      '\\/',
      '$$',
      'Hello',
      'World',
      '1',
      '-3',
      '20',
      ':',
      '',
    )
    const argument = fc.oneof({ maxDepth: 2, depthSize: 'small' }, word, word, tie('expression'))
    const withArguments = (operators, separator) =>
      fc
        .tuple(fc.constantFrom(...operators), fc.array(argument, { minLength: 1, maxLength: 2 }))
        .map(([operator, args]) => operator + args.join(separator))
    const operation = fc.oneof(
      fc.constantFrom('', '', '^', '^^', ',', ',,', '-d', '.b'),
      withArguments([':=', ':-', '=', ':+', ':?', '#', '##', '%', '%%'], ''),
      withArguments(['/', '//', '/#', '/%'], '/'),
      withArguments([':'], ':'),
    )
    return {
      expression: fc
        .tuple(fc.constantFrom('V', 'V', 'P', 'P', 'E', 'U', 'N', '#W'), operation)
        .map(([name, rest]) => `\${${name}${rest}}`),
    }
  })
  const template = fc
    .array(
      fc.oneof(
        { weight: 4, arbitrary: expression },
        fc.constantFrom('$', '$$', '$V', '\\', '}', '${W^^}'),
      ),
      {
        minLength: 1,
        maxLength: 2,
      },
    )
    .map((parts) => parts.join(''))

  it('agrees on generated templates, and on which ones fail', async () => {
    const real = async (input) => {
      const { status, stdout } = await execute('flux', ['envsubst'], {
        input: `${input}\n`,
        env: VARIABLES,
      })
      return status === 0 ? stdout.slice(0, -1) : 'fails'
    }
    const templates = fc.sample(template, { seed: 7, numRuns: 1500 })
    const valid = templates.filter((text) => substitute(text) !== 'fails')
    expect(
      (await real(valid.join('\n'))).split('\n').map((result, index) => [valid[index], result]),
    ).toEqual(valid.map((text) => [text, substitute(text)]))
    for (const text of templates.filter((each) => !valid.includes(each)).slice(0, 40))
      expect([text, await real(text)]).toEqual([text, 'fails'])
  })
})

import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { parse } from 'yaml'
import * as z from 'zod/mini'
import { parseConfig } from '../src/app/config/parse.ts'
import { configSchema } from '../src/app/config/schema.ts'
import { ACTION_OPTIONS, PLAN_OPTIONS, parseOptions } from '../src/app/options.ts'
import { RISKS, UNTOUCHED_REASONS } from '../src/plan/codes.ts'
import { planSchema } from '../src/plan/plan.ts'
import { ROOT } from './support/programs.ts'
import { ACTION } from './support/runner.ts'

const read = (page) => readFileSync(join(ROOT, 'docs', page), 'utf8')
const OPTIONS = { ...PLAN_OPTIONS, ...ACTION_OPTIONS }

describe('the docs', () => {
  it('list exactly the inputs and outputs of action.yml, which are those of the code', () => {
    const documented = [...read('reference/options.md').matchAll(/^\| `([a-z][a-z-]*)` \|/gm)].map(
      ([, name]) => name,
    )
    expect(Object.keys(ACTION.inputs)).toEqual(Object.keys(OPTIONS))
    expect(documented).toEqual([...Object.keys(ACTION.inputs), ...Object.keys(ACTION.outputs)])
  })

  it('give the defaults in action.yml that the code has', () => {
    const defaults = parseOptions(OPTIONS, { given: {}, spell: String })
    const declared = Object.entries(ACTION.inputs).filter(
      ([name, input]) => 'default' in input && name !== 'github-token',
    )
    expect(declared.map(([name]) => String(defaults[name]))).toEqual(
      declared.map(([, input]) => input.default),
    )
  })

  it('give no default in action.yml that would override the configuration', () => {
    expect(
      Object.keys(configSchema.shape).filter((key) => ACTION.inputs[key]?.default !== undefined),
    ).toEqual([])
  })

  it('name every key of the configuration, and show only valid ones', async () => {
    const page = read('reference/configuration.md')
    expect(
      Object.keys(configSchema.shape).filter(
        (key) => key !== '$schema' && !page.includes(`\`${key}\``),
      ),
    ).toEqual([])
    const examples = [...page.matchAll(/^```yaml\n(.*?)^```/gms)].map(([, text]) =>
      parseConfig({ name: 'docs', text }),
    )
    expect((await Promise.all(examples)).map(({ errors }) => errors)).toEqual([[], [], []])
  })

  it('explain every risk and reason', () => {
    expect(
      [...RISKS, ...UNTOUCHED_REASONS].filter(
        (name) => !read('reference/plan.md').includes(`\`${name}\``),
      ),
    ).toEqual([])
  })

  // `npm test -- docs --update` writes the file anew.
  it('publish the JSON Schema that saved plans are read by', async () => {
    await expect(
      `${JSON.stringify(z.toJSONSchema(planSchema, { io: 'input' }), undefined, 2)}\n`,
    ).toMatchFileSnapshot('../docs/plan.schema.json')
  })

  it('publish the JSON Schema that the configuration is read by', async () => {
    const schema = z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' })
    await expect(`${JSON.stringify(schema, undefined, 2)}\n`).toMatchFileSnapshot(
      '../docs/configuration.schema.json',
    )
  })
})

describe('the sample workflows', () => {
  const names = readdirSync(join(ROOT, 'docs/workflows'))
  const workflow = (name) => parse(read(`workflows/${name}`))
  const stepsOf = ({ jobs }) => Object.values(jobs).flatMap(({ steps }) => steps)

  it.each(names)(
    '%s takes turns, follows a change of base, and uses only inputs that exist',
    (name) => {
      const { concurrency, on } = workflow(name)
      expect(concurrency.group).toContain('github.workflow')
      if ('pull_request' in on) expect(on.pull_request.types).toContain('edited')
      const own = stepsOf(workflow(name)).filter(({ uses }) => uses?.startsWith('OWNER/'))
      expect(
        own
          .flatMap((step) => Object.keys(step.with ?? {}))
          .filter((input) => !ACTION.inputs[input]),
      ).toEqual([])
    },
  )

  it.each(['matrix.yml', 'fork-plan.yml', 'fork-publish.yml'])(
    '%s has a copy for Enterprise Server that differs only in its runners and in how plans travel',
    (name) => {
      const movesPlans = (step) =>
        /artifact|gh run download/.test(step.uses ?? step.run) || step.with?.plans
      const rest = (file) =>
        JSON.stringify(workflow(file), (key, value) => {
          if (key === 'steps') return value.filter((step) => !movesPlans(step))
          return key === 'runs-on' ? undefined : value
        })
      expect(rest(`enterprise-${name}`)).toBe(rest(name))
      expect(read(`workflows/enterprise-${name}`)).not.toMatch(/artifact@(?!v3-)|pattern:|run-id:/)
    },
  )
})

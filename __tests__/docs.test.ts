import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import * as z from 'zod/mini'
import { ACTION_OPTIONS, PLAN_OPTIONS, parseOptions } from '../src/app/options.ts'
import { PROBLEM_CODES, RISKS, UNTOUCHED_REASONS } from '../src/plan/codes.ts'
import { planSchema } from '../src/plan/plan.ts'
import { ROOT } from './support/programs.ts'
import { ACTION } from './support/runner.ts'

const read = (page) => readFileSync(join(ROOT, 'docs', page), 'utf8')
const OPTIONS = { ...PLAN_OPTIONS, ...ACTION_OPTIONS }

describe('the docs', () => {
  it('list exactly the inputs and outputs of action.yml, which are those of the code', () => {
    const documented = [...read('options.md').matchAll(/^\| `([a-z-]+)` \|/gm)].map(([, name]) => name)
    expect(Object.keys(ACTION.inputs)).toEqual(Object.keys(OPTIONS))
    expect(documented).toEqual([...Object.keys(ACTION.inputs), ...Object.keys(ACTION.outputs)])
  })

  it('give the defaults in action.yml that the code has', () => {
    const defaults = parseOptions(OPTIONS, {}, String)
    const declared = Object.entries(ACTION.inputs).filter(
      ([name, input]) => 'default' in input && name !== 'github-token',
    )
    expect(declared.map(([name]) => String(defaults[name]))).toEqual(declared.map(([, input]) => input.default))
  })

  it('explain every code, risk and reason', () => {
    expect(
      [...PROBLEM_CODES, ...RISKS, ...UNTOUCHED_REASONS].filter((name) => !read('plan.md').includes(`\`${name}\``)),
    ).toEqual([])
  })

  // `npm test -- docs --update` writes the file anew.
  it('publish the JSON Schema that saved plans are read by', async () => {
    await expect(`${JSON.stringify(z.toJSONSchema(planSchema, { io: 'input' }), undefined, 2)}\n`).toMatchFileSnapshot(
      '../docs/plan.schema.json',
    )
  })
})

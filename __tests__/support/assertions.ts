import { expect } from 'vitest'

/**
 * A plan in a form that one assertion can cover whole, so that nothing unexpected goes unnoticed.
 */
function outline(plan) {
  const problems = (level) => plan[level].map(({ code }) => `${level}: ${code}`)
  return [
    ...plan.changes.map(
      ({ action, id, cause }) => `${action} ${id}${cause === 'change' ? '' : ' (existing drift)'}`,
    ),
    ...plan.untouched.map(({ id, reason }) => `untouched ${id}: ${reason}`),
    ...['errors', 'warnings', 'unchecked'].flatMap(problems),
  ].sort()
}

export const expectPlan = (plan, ...expected) =>
  expect(outline(plan), JSON.stringify([plan.errors, plan.warnings, plan.unchecked])).toEqual(
    expected.sort(),
  )

export const changeTo = (plan, id) => plan.changes.find((change) => change.id === id)
export const fieldsOf = (plan, id) =>
  Object.fromEntries(
    changeTo(plan, id).fields.map(({ path, before, after }) => [path, [before, after]]),
  )

/**
 * Fails if any eight characters of a secret, plain or in base64 at any alignment, are in the text.
 */
export function expectNoTrace(text, secrets) {
  for (const secret of secrets) {
    const forms = [
      secret,
      secret.toUpperCase(),
      ...[0, 1, 2].map((skip) => Buffer.from(secret.slice(skip)).toString('base64').slice(0, -4)),
    ]
    const pieces = forms
      .flatMap((form) =>
        Array.from({ length: Math.max(1, form.length - 7) }, (_, at) => form.slice(at, at + 8)),
      )
      .filter((piece) => piece.length >= 6)
    expect(
      pieces.filter((piece) => text.includes(piece)),
      `${secret} in ${text}`,
    ).toEqual([])
  }
}

import type { ServedApis } from './capabilities.ts'
import type { Replacement } from './template-actions.ts'

/**
 * No number of renders can tell a random value of a small range, or the order of a short map, from
 * an edit. So the template functions that vary are swapped for helpers whose answers are fixed:
 * they are pinned.
 */
export interface Answers {
  /**
   * Which of two fixed values each random function gives. With `stop`, calling one ends the render.
   */
  random: 'first' | 'second' | 'stop'
  /** The answer about an API that is not known to be served or absent. */
  undecidedApis: 'absent' | 'served' | 'stop'
}

export const HELPERS_FILE = 'templates/_flux-plan.tpl'

const STOP = '{{ fail "stopped" }}'
const repeated = (character: string): string => `repeat (int (first .)) "${character}"`
const digest = (salt: string): string => `(print "${salt}" (toJson .) | sha256sum)`
const pem = (type: string, salt: string): string =>
  `(printf "-----BEGIN ${type}-----\\n%s\\n-----END ${type}-----\\n" ${digest(salt + type)})`

interface Helper {
  functions: string[]
  /**
   * The pipeline that prints the first or the second value. Its dot is the list of the call's
   * arguments.
   */
  value(isFirst: boolean, letter: string): string
  /** Turns the printed text into what the function returns. */
  conversion?: string
  takesNoArguments?: boolean
}

const RANDOM_HELPERS: Record<string, Helper> = {
  letters: {
    functions: ['randAlpha', 'randAlphaNum', 'randAscii'],
    value: (_, letter) => repeated(letter),
  },
  digits: { functions: ['randNumeric'], value: (isFirst) => repeated(isFirst ? '1' : '2') },
  bytes: { functions: ['randBytes'], value: (_, letter) => `${repeated(letter)} | b64enc` },
  integer: {
    functions: ['randInt'],
    value: (isFirst) => (isFirst ? 'first .' : 'sub (last .) 1'),
    conversion: 'int',
  },
  shuffle: {
    functions: ['shuffle'],
    value: (isFirst) => (isFirst ? 'first .' : 'splitList "" (first .) | reverse | join ""'),
  },
  uuid: {
    functions: ['uuidv4'],
    value: (isFirst) =>
      `"${isFirst ? 'aaaaaaaa-aaaa-4aaa-aaaa-aaaaaaaaaaaa' : 'bbbbbbbb-bbbb-4bbb-bbbb-bbbbbbbbbbbb'}"`,
    takesNoArguments: true,
  },
  time: {
    functions: ['now'],
    value: (isFirst) => (isFirst ? '"2031-02-03 04:05:06"' : '"2042-11-25 17:38:49"'),
    conversion: 'toDate "2006-01-02 15:04:05"',
    takesNoArguments: true,
  },
  salted: { functions: ['bcrypt', 'encryptAES', 'ago'], value: (_, letter) => digest(letter) },
  htpasswd: {
    functions: ['htpasswd'],
    value: (_, letter) => `print (first .) ":" ${digest(letter)}`,
  },
  key: { functions: ['genPrivateKey'], value: (_, letter) => pem('PRIVATE KEY', letter) },
  certificate: {
    functions: ['genCA', 'genSelfSignedCert', 'genSignedCert'].flatMap((name) => [
      name,
      `${name}WithKey`,
    ]),
    value: (_, letter) =>
      `dict "Cert" ${pem('CERTIFICATE', letter)} "Key" ${pem('PRIVATE KEY', letter)} | toJson`,
    conversion: 'fromJson',
  },
}

const include = (name: string): string => `include "flux-plan.${name}"`
const through = (name: string, conversion?: string): Replacement => ({
  token: 'list',
  pipedTo: conversion ? `${include(name)} | ${conversion}` : include(name),
})

const RANDOM_CALLS = new Map(
  Object.entries(RANDOM_HELPERS).flatMap(([name, { functions, conversion, takesNoArguments }]) => {
    const call = through(name, conversion)
    const replacement = takesNoArguments ? { token: `(list | ${call.pipedTo})` } : call
    return functions.map((each) => [each, replacement] as const)
  }),
)

const isRevision = (token: string): boolean => token.endsWith('.Release.Revision')
export const isApiQuestion = (token: string): boolean => token.endsWith('.APIVersions.Has')
export const isRandom = (token: string): boolean =>
  RANDOM_CALLS.has(token) || token.startsWith('now.') || isRevision(token)

/** What takes the place of a token of a template, if its result varies. */
export function pinned(token: string): Replacement | undefined {
  // Go walks a map in a random order.
  if (token === 'keys') return { token, pipedTo: 'sortAlpha' }
  if (token === 'values') return through('values', 'fromJsonArray')
  if (isApiQuestion(token)) return through('has', 'eq "true"')
  if (isRevision(token)) return { token: `(${include('revision')} list | int)` }
  if (token.startsWith('now.'))
    return { token: `${RANDOM_CALLS.get('now')?.token}${token.slice('now'.length)}` }
  return RANDOM_CALLS.get(token)
}

/** For a chart that runs `tpl` on text whose actions must be pinned too. */
export const pinnedTpl = (token: string): Replacement | undefined =>
  token === 'tpl' ? through('tpl') : undefined

function apiHelper(
  { served, decided, isComplete }: ServedApis,
  answer: Answers['undecidedApis'],
): string {
  const isAmong = (names: readonly string[], name: string): string =>
    `(contains (print " " ${name} " ") ${JSON.stringify(` ${names.join(' ')} `)})`
  const otherwise = { absent: '', served: 'true', stop: STOP }[answer]
  return [
    '{{ $parts := splitList "/" (first .) }}',
    '{{ $kind := print (first $parts) "/" (ternary (last $parts) "" (eq (len $parts) 3)) }}',
    `{{ if ${isAmong(served, '(first .)')} }}true`,
    `{{ else if not (or ${isComplete} ${isAmong(decided, '(first $parts)')} ${isAmong(decided, '$kind')}) }}${otherwise}`,
    '{{ end }}',
  ].join('')
}

export interface HelperInputs {
  apis: ServedApis
  isUpgrade: boolean
  /** Actions outside the templates, each with its pinned form. */
  actionsInData: ReadonlyMap<string, string>
}

/** The template file that defines what pinned calls include. */
export function helpersFile(
  answers: Answers,
  { apis, isUpgrade, actionsInData }: HelperInputs,
): string {
  const isFirst = answers.random === 'first'
  const random = (pipeline: string): string =>
    answers.random === 'stop' ? STOP : `{{ ${pipeline} }}`
  const replacements = [...actionsInData].map(
    ([from, to]) => ` | replace ${JSON.stringify(from)} ${JSON.stringify(to)}`,
  )
  const bodies = [
    ...Object.entries(RANDOM_HELPERS).map(([name, { value }]) => [
      name,
      random(value(isFirst, isFirst ? 'a' : 'b')),
    ]),
    ['revision', isUpgrade ? random(isFirst ? '2' : '3') : '1'],
    [
      'values',
      '{{ $all := list }}{{ range first . }}{{ $all = append $all . }}{{ end }}{{ toJson $all }}',
    ],
    ['has', apiHelper(apis, answers.undecidedApis)],
    ['tpl', `{{ tpl (first .${replacements.join('')}) (last .) }}`],
  ]
  return bodies.map(([name, body]) => `{{ define "flux-plan.${name}" }}${body}{{ end }}`).join('\n')
}

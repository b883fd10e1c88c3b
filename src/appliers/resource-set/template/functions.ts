const names = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/))

/**
 * Go's and slim-sprig's functions that Helm has with the same behaviour. None reaches a file, a
 * host or the environment.
 */
export const SAME_IN_HELM = names(
  `and call eq ge gt html index js le len lt ne not or print printf println urlquery
  adler32sum all any append atoi b32dec b32enc b64dec b64enc base cat ceil chunk clean coalesce compact concat contains
  deepEqual default dict dig dir duration durationRound empty ext first float64 floor get has hasKey hasPrefix hasSuffix
  hello indent initial isAbs join kindIs kindOf last list lower maxf minf mustAppend mustChunk mustCompact mustDateModify
  mustFirst mustFromJson mustHas mustInitial mustLast mustPrepend mustPush mustRegexFind mustRegexFindAll mustRegexMatch
  mustRegexReplaceAll mustRegexReplaceAllLiteral mustRegexSplit mustRest mustReverse mustSlice mustToDate mustToJson
  mustToPrettyJson mustToRawJson mustUniq mustWithout must_date_modify nindent omit osBase osClean osDir osExt osIsAbs
  pick pluck plural prepend push quote regexFind regexFindAll regexMatch regexQuoteMeta regexReplaceAll
  regexReplaceAllLiteral regexSplit repeat replace rest reverse round seq set sha1sum sha256sum slice sortAlpha split
  splitList splitn squote substr ternary title toDate toDecimal toJson toPrettyJson toRawJson toString toStrings trim
  trimAll trimPrefix trimSuffix trimall trunc tuple typeIs typeIsLike typeOf uniq unixEpoch unset until untilStep upper
  urlJoin urlParse without`,
)

/**
 * How a function's arguments can steer what is rendered: by being compared or split, by naming a
 * key, or by being empty.
 */
export type ArgumentUse = 'content' | 'key' | 'truth'

const USES: [ArgumentUse, ReadonlySet<string>][] = [
  [
    'content',
    names(`eq ne lt le gt ge deepEqual contains hasPrefix hasSuffix regexMatch mustRegexMatch has mustHas without
    mustWithout split splitn splitList regexSplit mustRegexSplit regexFindAll mustRegexFindAll fromJson mustFromJson urlParse
    atoi float64 toDecimal ceil floor round maxf minf`),
  ],
  ['key', names('get index hasKey dig pluck pick omit')],
  ['truth', names('and or not empty all any')],
]

export const useOf = (name: string): ArgumentUse | undefined =>
  USES.find(([, functions]) => functions.has(name))?.[0]

/**
 * A helper is called as `list $run OFFSET ARGUMENTS... | include "NAME" | get $run`. An included
 * template can only print, so it stores its result in the dictionary `$run` under the empty key,
 * and prints nothing.
 */
function helper(name: string, body: string): string {
  const start =
    '{{$run := index . 0}}{{$offset := index . 1}}{{$all := rest (rest .)}}{{$value := first $all}}'
  return `{{define "${name}"}}${start}${body.replace(/\s*\n\s*/g, '')}{{end}}\n`
}

const result = (expression: string): string => `{{$_ := set $run "" (${expression})}}`

/** Helm rewords errors, so the report travels as base64. */
export const REPORT_MARK = 'flux-plan-report:'

function report(kind: 'fault' | 'unsupported', message: string): string {
  const content = `dict "kind" "${kind}" "offset" $offset "message" (${message}) "uses" $run.uses`
  return `{{fail (print "${REPORT_MARK}" (${content} | toJson | b64enc))}}`
}

/** Helm guesses the base of a text such as `010`; the operator reads plain decimal or gives 0. */
const DECIMALS = `
  {{$numbers := list}}{{$hidden := ""}}
  {{range $all}}
    {{if kindIs "string" .}}
      {{if regexMatch "^[-+]?[0-9]{19,}$" .}}${report('unsupported', '"it calculates with a text of more than 18 digits"')}{{end}}
      {{if and $run.standIns (regexMatch $run.standIns .)}}{{$hidden = .}}{{end}}
      {{$numbers = append $numbers (atoi .)}}
    {{else}}{{$numbers = append $numbers .}}{{end}}
  {{end}}`

/** A hidden number would count as 0. It stays a stand-in, or becomes a text that depends on it. */
function arithmetic(
  calculation: string,
  ifHidden = 'toJson $all | sha256sum | print $hidden',
): string {
  return `${DECIMALS}{{if $hidden}}${result(ifHidden)}{{else}}${calculation}{{end}}`
}

function fold(name: string): string {
  const steps = `{{$total := int64 (first $numbers)}}{{range rest (default (list 0) $numbers)}}{{$total = ${name} $total .}}{{end}}`
  return arithmetic(steps + result('$total'))
}

const SLUGIFY = `
  {{$slug := regexReplaceAll "[\\"'’]" (trim $value) "" | replace "&" "and" | replace "@" "at"}}
  {{$slug = regexReplaceAll "[‒–—―]" $slug "-"}}
  {{if regexMatch "[^[:ascii:]]" $slug}}${report('unsupported', '"slugify is given letters outside ASCII"')}{{end}}
  {{$slug = regexReplaceAll "[^a-z0-9_]+" (lower $slug) "-" | trimAll "-_"}}
  {{if gt (len $slug) 63}}{{$slug = regexFind "^.{0,63}-" $slug | trimSuffix "-" | default (trunc 63 $slug)}}{{end}}
  ${result('$slug')}`

/**
 * Helm's own reads only a map, and reports a fault under `Error`. One whole value fits in both a
 * field and a list.
 */
const FROM_JSON = `
  {{$inField := fromJson (printf "{\\"v\\":%s}" $value)}}{{$inList := fromJson (printf "{\\"v\\":[%s]}" $value)}}
  ${result('get (ternary $inField (dict "v" nil) (and (hasKey $inField "v") (hasKey $inList "v"))) "v"')}`

const TO_YAML = result('printf "%s\\n" (toYaml $value)')
const MANY = Number.POSITIVE_INFINITY

/**
 * The operator's functions that Helm lacks or has in another form, with the least and the most
 * arguments.
 */
export const REPLACED: ReadonlyMap<string, readonly [least: number, most: number, body: string]> =
  new Map([
    ['add', [0, MANY, fold('add')]],
    ['mul', [1, MANY, fold('mul')]],
    ['max', [1, MANY, fold('max')]],
    ['biggest', [1, MANY, fold('max')]],
    ['min', [1, MANY, fold('min')]],
    ['sub', [2, 2, fold('sub')]],
    ['div', [2, 2, fold('div')]],
    ['mod', [2, 2, fold('mod')]],
    ['add1', [1, 1, arithmetic(result('add1 (first $numbers)'))]],
    ['int', [1, 1, arithmetic(result('int (first $numbers)'), '$value')]],
    ['int64', [1, 1, arithmetic(result('int64 (first $numbers)'), '$value')]],
    ['toYaml', [1, 1, TO_YAML]],
    ['mustToYaml', [1, 1, TO_YAML]],
    ['slugify', [1, 1, SLUGIFY]],
    ['fromJson', [1, 1, FROM_JSON]],
    ['fail', [1, 1, report('fault', 'print "it calls fail: " (trim $value)')]],
    ['randInt', [2, 2, report('unsupported', '"randInt gives another number each time"')]],
    ['ago', [1, 1, report('unsupported', '"ago depends on the time"')]],
    // Go gives these in a random order. A fixed one keeps two revisions comparable.
    [
      'keys',
      [
        0,
        MANY,
        `{{$keys := list}}{{range $all}}{{$keys = concat $keys (keys . | sortAlpha)}}{{end}}${result('toStrings (default (list) $keys)')}`,
      ],
    ],
    [
      'values',
      [
        1,
        1,
        `{{$_ := keys $value}}{{$values := list}}{{range $value}}{{$values = append $values .}}{{end}}${result('$values')}`,
      ],
    ],
  ])

/**
 * Helm forgives a missing key, and the operator does not. `split` gives a map that `hasKey`
 * refuses.
 */
const CHECK_FIELD = `
  {{$key := last $all}}{{$found := not (kindIs "invalid" $value)}}
  {{if typeIs "map[string]interface {}" $value}}{{$found = hasKey $value $key}}
  {{else if kindIs "map" $value}}{{$found = false}}{{range $each, $_ := $value}}{{if eq $each $key}}{{$found = true}}{{end}}{{end}}{{end}}
  {{if not $found}}${report('fault', 'printf "there is no key %q" $key')}{{end}}
  ${result('$value')}`

const NOTE_USE = `
  {{$use := $value}}{{$value = last $all}}{{$isText := kindIs "string" $value}}
  {{if or $isText (eq $use "content")}}
    {{$_ := set $run.uses (len $run.uses | toString) (list $use $offset (ternary $value (toJson $value) $isText))}}
  {{end}}
  ${result('$value')}`

export const HELPERS = [
  ...[...REPLACED].map(([name, [, , body]]) => helper(name, body)),
  helper('checkField', CHECK_FIELD),
  helper('noteUse', NOTE_USE),
  helper('fault', report('fault', '$value')),
].join('')

import { spawnSync } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { suggesterOf } from '../../src/checks/suggestions.ts'
import { faultIn } from '../../src/checks/text-formats.ts'
import { newDirectory } from '../support/programs.ts'
import { suite } from '../support/suite.ts'

const TEMPLATES = [
  '{{ .A }}:{{- .b_c | quote -}} }}',
  '{{ index . "a-b" }} {{ "{{" }} {{ `}}` }} {{/* A }} " */}}',
  '{{ if (eq .A "b") }}a{{ else }}b{{ end }}{{ range $Key, $v := .A }}{{ $Key }}{{- end }}',
  '{"a":{"b":"{{ .A }}"}}',
  '{{ .A }',
  '{{ .A } {{ .B }}',
  '{{ .a-b }}',
  '{{ API_KEY }}',
  '{{ .A | default "b }}',
  '{{ (.A }}',
  '{{ if .A }}',
  '{{ .A }}{{ end }}',
]

suite("a Go template's faults", ['helm'], () => {
  it.each(TEMPLATES)("are those that Go's parser finds in %s", (text) => {
    const chart = newDirectory()
    mkdirSync(join(chart, 'templates'))
    writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: a\nversion: 1.0.0\n')
    // Helm parses a partial, and does not run it.
    writeFileSync(join(chart, 'templates/_text.tpl'), text)
    const { stderr } = spawnSync('helm', ['template', chart], { encoding: 'utf8' })
    expect(faultIn(text, 'Go template') !== undefined).toBe(stderr.includes('parse error'))
  })
})

it('suggests a name among thousands, wherever the slip is', () => {
  const names = Array.from({ length: 5000 }, (_, index) => `login-${index}-of-team`)
  const slips = ['lgin-4321-of-team', 'login-4321-of-taem', 'nothing-like-it']
  expect(slips.map(suggesterOf(names))).toEqual([names[4321], names[4321], undefined])
})

import { afterEach, expect, it, vi } from 'vitest'
import { runTemplates, writeAsYaml } from '../../../src/appliers/resource-set/template/run.ts'
import { findOnPath } from '../../../src/programs/find.ts'
import { suite } from '../../support/suite.ts'

const ENGINE = { helm: findOnPath('helm'), printed: new Map() }
const SET = {
  town: 'Port Ann & Co',
  tonnes: 2000000,
  depth: 1.5,
  berth: '010',
  open: true,
  none: '',
  boats: ['a', 3, null],
  quay: { cranes: 1, shed: { key: null, lit: 'yes' } },
}

// The outputs are those of Go's text/template with slim-sprig, gosimple/slug and sigs.k8s.io/yaml.
const OUTPUTS = [
  [
    '<< inputs.tonnes >> << inputs.depth >> << inputs.quay.shed.key >> << index inputs "absent" >>',
    '2000000 1.5 <no value> <no value>',
  ],
  ['{{ x }} {<< 1 >>} << . >> << $ >>', '{{ x }} {1} <no value> <no value>'],
  [
    '<< if false >><< inputs.absent >><< end >><< and false inputs.absent >> << or 1 inputs.absent >>',
    'false 1',
  ],
  ['<< range $i, $b := inputs.boats >><< $i >>=<< . >>,<< end >>', '0=a,1=3,2=<no value>,'],
  [
    '<< with inputs.none >>a<< else with inputs.quay >><< .shed.lit >><< end >> << with 0 >><< else >><< . >><< end >>',
    'yes <no value>',
  ],
  [
    '<< define "x" >><< .cranes >>/<< $.cranes >>/<< inputs.berth >><< end >><< template "x" inputs.quay >> << block "y" 3 >><< . >><< end >>',
    '1/1/010 3',
  ],
  ['<< toYaml inputs.quay >>|', 'cranes: 1\nshed:\n  key: null\n  lit: "yes"\n|'],
  [
    '<< slugify inputs.town >> << slugify "_It\'s @ a--b_" >> << repeat 20 "word " | slugify | len >> << repeat 70 "a" | slugify | len >>',
    'port-ann-and-co its-at-a-b 59 63',
  ],
  [
    '<< int inputs.berth >> << add inputs.berth "0x10" 2.7 >> << mul "08" 2 >> << max "2.0" -1 >> << until (int "2") >>',
    '10 12 16 0 [0 1]',
  ],
  ['<< fromJson "[1]" >> << fromJson "nope" >> << (fromJson `{"a":2}`).a >>', '[1] <no value> 2'],
  [
    '<< fromJson `1,"w":2` >> << fromJson "1,2" >> << fromJson "" >>',
    '<no value> <no value> <no value>',
  ],
  [
    '<< (split " " inputs.town)._1 >> << (toDate "2006-01-02" "2020-03-04").Format "Jan 2" >>',
    'Ann Mar 4',
  ],
  [
    '<< $run := 1 >><< $run = 2 >><< $run >> << typeOf inputs.tonnes >> << keys inputs.quay | sortAlpha >>',
    '2 int64 [cranes shed]',
  ],
]

const render = (templates, sets = [SET], standIns = []) =>
  runTemplates(ENGINE, { templates, sets, standIns })
const textsOf = ({ outputs }) => outputs.map((row) => row.map(({ text }) => text))

suite("the operator's templates, run by helm", ['helm'], () => {
  afterEach(() => vi.unstubAllEnvs())

  it.each([[[]], [['unused']]])('print what Go prints, with the stand-ins %j', async (standIns) => {
    const outcome = await render(
      OUTPUTS.map(([template]) => template),
      [SET],
      standIns,
    )
    expect(textsOf(outcome)).toEqual(OUTPUTS.map(([, output]) => [output]))
  })

  it('show what one template sets to the next, for the same set only', async () => {
    const templates = [
      '<< if inputs.a >><< $_ := set inputs "b" "set" >><< end >>',
      '<< get inputs "b" >>',
    ]
    expect(textsOf(await render(templates, [{ a: true }, { a: false }]))[1]).toEqual(['set', ''])
  })

  it.each([
    ['<< inputs.quay.absent | default 1 >>', 'fault', 'there is no key "absent"'],
    ['<< .Files.Get "Chart.yaml" >>', 'fault', 'there is no key "Files"'],
    ['<< $.Release >>', 'fault', 'there is no key "Release"'],
    ['<< upper inputs.tonnes >>', 'fault', 'expected string; got int64'],
    ['<< fail "too deep" >>', 'fault', 'too deep'],
    ['<< env "HOME" >>', 'syntax', 'no function "env"'],
    ['<< $absent >>', 'syntax', 'undefined variable "$absent"'],
    ['<< inputs.a-b >>', 'syntax', 'hyphen'],
    ['<< end >>', 'syntax', 'closes nothing'],
    ['<<EOF', 'syntax', 'not closed'],
    ['<< slugify "Åland" >>', 'unsupported', 'outside ASCII'],
    ['<< randInt 1 9 >>', 'unsupported', 'randInt'],
  ])('stop at %s, and say where', async (action, kind, message) => {
    const { failure } = await render(['fine', `a: 1\n${action}`])
    expect(failure).toMatchObject({
      kind,
      template: 1,
      offset: 5,
      message: expect.stringContaining(message),
    })
  })

  it('name the input set that fails', async () => {
    const { failure } = await render(['a', '<< inputs.a >>'], [{ a: 1 }, { a: 2 }, {}])
    expect(failure).toMatchObject({ template: 1, set: 2 })
  })

  it('are stopped if they print too much or never end', async () => {
    await expect(render(['<< repeat 17000000 "a" >>'])).rejects.toThrow(/16 MiB of output/)
    vi.stubEnv('FLUX_PLAN_PROCESS_TIMEOUT', '0.5')
    await expect(render(['<< range 1000000000000 >><< end >>'])).rejects.toThrow(/runaway loop/)
  })

  it('are written out with sorted keys, and without needless quotes', async () => {
    const entry = { b10: '<< inputs.n >>', b2: '16', a: [2000000, null] }
    expect(await writeAsYaml(ENGINE, [entry])).toEqual([
      'a:\n- 2000000\n- null\nb2: "16"\nb10: << inputs.n >>\n',
    ])
  })
})

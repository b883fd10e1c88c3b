import type { RequestListener } from 'node:http'
import { Readable } from 'node:stream'
import { gzipSync } from 'node:zlib'
import { Header } from 'tar'
import { chart, page, release } from '../__tests__/support/charts.ts'
import {
  configMap,
  helmRelease,
  kustomization,
  object,
  source,
  yaml,
} from '../__tests__/support/manifests.ts'
import { serve } from '../__tests__/support/programs.ts'
import { LIMITS, MIB } from '../src/system/limits.ts'
import type { Files } from './fleets.ts'

// One change for each limit of size or number in docs/reference/limits.md.

const upTo = (length: number): number[] => Array.from({ length }, (_, index) => index)
const pastDepth = upTo(LIMITS.kustomizationDepth + 2)
const inObject = (text: string): Files => ({ 'apps/b.yaml': yaml(configMap('shop/b')) + text })
const inChart = (template: string): Files => ({ ...chart(template), ...release() })

function inResourceSet(resourcesTemplate: string): Files {
  const spec = { resourcesTemplate }
  const set = object('fluxcd.controlplane.io/v1', 'ResourceSet', 'shop/set', { spec })
  return { 'apps/set.yaml': yaml(set) }
}

export function inEnvironment(template: string, configs: object[] = [{}]): Files {
  const common = { generatorconfigversion: 1, templateset: 'shop' }
  return {
    'envs/qa/generatorconfigs/all.yaml': yaml(...configs.map((each) => ({ ...common, ...each }))),
    'envs/qa/templates/shop/page.yaml': template,
  }
}

function releaseFrom(repository: object): Files {
  const sourceRef = { kind: 'HelmRepository', name: 'far', namespace: 'flux-system' }
  const spec = { chart: { spec: { chart: 'web', version: '1.x', sourceRef } } }
  return {
    'apps/far.yaml': yaml(
      source('HelmRepository', 'far', repository),
      helmRelease('shop/web', spec),
    ),
  }
}

async function chartServedBy(answer: RequestListener): Promise<Files> {
  const entries = { web: [{ version: '1.0.0', urls: ['web.tgz'] }] }
  const { url } = await serve((request, response) =>
    request.url === '/index.yaml'
      ? response.end(yaml({ apiVersion: 'v1', entries }))
      : answer(request, response),
  )
  return releaseFrom({ url })
}

const chartOf = (archive: Buffer): Promise<Files> =>
  chartServedBy((_, response) => response.end(archive))

function fileHeader(index: number, size = 0): Buffer {
  const block = Buffer.alloc(512)
  new Header({ path: `web/${index}`, type: 'File', size }).encode(block)
  return block
}

const OBJECT_FACTS = `<LastModified>2026-01-01T00:00:00.000Z</LastModified><ETag>&quot;${'0'.repeat(32)}&quot;</ETag><Size>1</Size><StorageClass>STANDARD</StorageClass>`

/** A bucket whose listing never ends, and has this many objects on each page. */
async function bucketWithPagesOf(objects: number): Promise<Files> {
  let pages = 0
  const { host } = await serve((_, response) => {
    const token = `<NextContinuationToken>${++pages}</NextContinuationToken>`
    const contents = upTo(objects).map(
      (index) => `<Contents><Key>${pages}/${index}.yaml</Key>${OBJECT_FACTS}</Contents>`,
    )
    response.end(`<ListBucketResult>${token}${contents.join('')}</ListBucketResult>`)
  })
  const bucket = source('Bucket', 'far', { endpoint: host, bucketName: 'far', insecure: true })
  const reader = kustomization('far', { sourceRef: { kind: 'Bucket', name: 'far' } })
  return { 'apps/far.yaml': yaml(bucket, reader) }
}

async function endlessTags(): Promise<Files> {
  let pages = 0
  const { host } = await serve((_, response) =>
    response
      .setHeader('link', `</v2/web/tags/list?last=${++pages}>; rel="next"`)
      .end(JSON.stringify({ tags: upTo(100).map((index) => `0.${pages}.${index}`) })),
  )
  return releaseFrom({ type: 'oci', url: `oci://${host}`, insecure: true })
}

function* endlessBytes(): Generator<Buffer> {
  const chunk = Buffer.alloc(MIB)
  for (;;) yield chunk
}

export const EXCESSIVE_INPUTS: Record<string, () => Files | Promise<Files>> = {
  'A large file': () => inObject(`# ${'x'.repeat(LIMITS.fileBytes)}\n`),
  'Deep YAML': () => inObject(`a: ${'['.repeat(100_000)}${']'.repeat(100_000)}\n`),
  'Aliases of many values': () =>
    inObject(
      `a0: &a0 x\n${upTo(9)
        .map((level) => `a${level + 1}: &a${level + 1} [${Array(9).fill(`*a${level}`)}]\n`)
        .join('')}`,
    ),
  'Aliases of a long text': () =>
    inObject(`a: &a ${'x'.repeat(60_000)}\nb: [${Array(20_000).fill('*a')}]\n`),
  'Objects of a build': () => ({
    'apps/b.yaml': upTo(LIMITS.objectsPerBuild + 1)
      .map((index) => page('a: b', `page${index}`))
      .join(''),
  }),
  'Objects of a chart': () =>
    inChart(
      `{{ range until ${LIMITS.objectsPerBuild + 1} }}\n${page('a: b', 'p{{ . }}')}{{ end }}`,
    ),
  'Nested bases': () => ({
    'apps/kustomization.yaml': yaml({ resources: ['../base0'] }),
    ...Object.fromEntries(
      pastDepth.map((depth) => [
        `base${depth}/kustomization.yaml`,
        yaml({ resources: [`../base${depth + 1}`] }),
      ]),
    ),
  }),
  'Nested Kustomizations': () => ({
    'apps/b.yaml': yaml(kustomization('level0')),
    ...Object.fromEntries(
      pastDepth.map((depth) => [`level${depth}/a.yaml`, yaml(kustomization(`level${depth + 1}`))]),
    ),
  }),
  "A chart's output": () => inChart('{{ range until 300 }}# {{ repeat 1048576 "x" }}\n{{ end }}'),
  "A chart's memory": () => inChart('# {{ len (until 1000000000) }}'),
  "One block of a chart's memory": () => inChart('# {{ len (repeat 1000000000 "x") }}'),
  "A ResourceSet's output": () => inResourceSet('a: << repeat 17000000 "x" >>'),
  "A ResourceSet's memory": () => inResourceSet('a: << repeat 1000000000 "x" >>'),
  'Nested nmanifest imports': () =>
    inEnvironment(
      '',
      pastDepth.map((depth) => ({
        id: `level${depth}`,
        import_substitution_parameters: [`level${depth + 1}`],
      })),
    ),
  "An nmanifest template's steps": () =>
    inEnvironment('{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}'),
  "An nmanifest template's output": () => inEnvironment('{{ "a" * 17000000 }}'),
  "An nmanifest template's memory": () =>
    inEnvironment('{% for a in range(9999) %}{{ "a" * 1000000 }}{% endfor %}'),
  "An nmanifest environment's output": () =>
    inEnvironment(
      '# {{ "a" * 10000000 }}',
      upTo(100).map((index) => ({ id: `config${index}` })),
    ),
  'An endless download': () =>
    chartServedBy((_, response) => Readable.from(endlessBytes()).pipe(response)),
  'An archive that unpacks too far': () =>
    chartOf(
      gzipSync(
        Buffer.concat([fileHeader(0, LIMITS.archiveBytes), Buffer.alloc(LIMITS.archiveBytes)]),
      ),
    ),
  'An archive of many files': () =>
    chartOf(
      gzipSync(Buffer.concat(upTo(9 * LIMITS.archiveFiles).map((index) => fileHeader(index)))),
    ),
  'A bucket of endless pages': () => bucketWithPagesOf(1),
  'A bucket of endless objects': () => bucketWithPagesOf(1000),
  'A registry of endless tags': endlessTags,
}

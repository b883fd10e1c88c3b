import { expect, it } from 'vitest'
import { imagesIn } from '../../src/manifest/images.ts'
import type { JsonMap } from '../../src/manifest/json.ts'

const found = (apiVersion: string, kind: string, spec: JsonMap): string[] =>
  imagesIn({ apiVersion, kind, metadata: { name: 'a' }, spec }).map(({ image }) => image)

it('finds the images of containers and of image volumes', () => {
  const spec = {
    initContainers: [{ name: 'first', image: 'busybox' }],
    containers: [{ name: 'main', image: 'app:1', env: [{ name: 'image', value: 'other:1' }] }],
    volumes: [{ name: 'model', image: { reference: 'quay.io/acme/model' } }],
  }
  expect(found('v1', 'Pod', spec)).toEqual(['busybox', 'app:1', 'quay.io/acme/model'])
})

it.each<[JsonMap, string[]]>([
  [{ imageName: 'ghcr.io/acme/postgresql:17.2' }, ['ghcr.io/acme/postgresql:17.2']],
  [{ exporter: { sidecarImage: 'localhost:5000/a:1' } }, ['localhost:5000/a:1']],
  [{ image: { registry: 'quay.io', repository: 'web', tag: '1.4' } }, ['quay.io/web:1.4']],
  [{ template: { containers: [{ image: 'nginx' }] } }, ['nginx']],
  [{ image: 'ubuntu-24.04' }, []],
  [{ image: 'quay.io/prometheus/prometheus', version: 'v3.0.0' }, []],
  [{ image: 'https://example.com/disk.img' }, []],
  [{ image: 'projects/debian:Debian:12' }, []],
  [{ image: { repository: 'web', tag: '1' } }, []],
  [{ validate: { pattern: { containers: [{ image: '!*:latest' }] } } }, []],
  [{ mutate: { containers: [{ image: '{{ element.image }}' }] } }, []],
])('reads the custom resource %j', (spec, images) => {
  expect(found('example.com/v1', 'Thing', spec)).toEqual(images)
})

it("skips Flux's own objects, whose images count where they are rendered", () => {
  expect(found('helm.toolkit.fluxcd.io/v2', 'HelmRelease', { values: { image: 'a:1' } })).toEqual(
    [],
  )
})

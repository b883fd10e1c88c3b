import { afterEach, expect, it, vi } from 'vitest'
import { proxyFor } from '../../src/net/proxy.ts'

afterEach(() => vi.unstubAllEnvs())

function proxyWith(
  address: string,
  exemptions: string,
  proxy = 'http://proxy.invalid:3128',
): string | undefined {
  for (const name of ['https_proxy', 'no_proxy']) vi.stubEnv(name, '')
  vi.stubEnv('HTTPS_PROXY', proxy)
  vi.stubEnv('NO_PROXY', exemptions)
  return proxyFor(new URL(address))
}

it.each([
  ['https://10.1.2.3:6443', 'example.org, 10.0.0.0/8'],
  ['https://[fd12::1]:6443', 'fd00::/8'],
  ['https://[fd12::1]:6443', 'fd12::1'],
  ['https://10.1.2.3', '10.1.2.3'],
  ['https://api.example.org', 'EXAMPLE.org'],
  ['https://api.example.org', '.example.org'],
  ['https://api.example.org', '*.example.org'],
  ['https://api.example.org', 'example.org:443'],
  ['https://api.example.org', '*'],
  ['https://localhost', ''],
])('reaches %s directly if NO_PROXY is "%s"', (address, exemptions) => {
  expect(proxyWith(address, exemptions)).toBeUndefined()
})

it.each([
  ['https://11.1.2.3', '10.0.0.0/8'],
  ['https://10.1.2.3', 'fd00::/8,10.0.0.0/99,nonsense/,10.1.2.30'],
  ['https://api.example.org', '10.0.0.0/8'],
  ['https://badexample.org', 'example.org'],
  ['https://api.example.org:6443', 'example.org:443'],
])('reaches %s through the proxy if NO_PROXY is "%s"', (address, exemptions) => {
  expect(proxyWith(address, exemptions)).toBe('http://proxy.invalid:3128')
})

it('speaks plain HTTP to a proxy without a scheme', () => {
  expect(proxyWith('https://example.org', '', 'proxy.invalid:3128')).toBe(
    'http://proxy.invalid:3128',
  )
})

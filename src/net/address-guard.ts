import { promises as dns, type LookupAddress } from 'node:dns'
import { BlockList, isIP } from 'node:net'

export class RefusedAddress extends Error {}

const METADATA_HOSTS =
  /^(metadata(\.google\.internal|\.goog|\.tencentyun\.com)?|instance-data(\..*)?)\.?$/i

// BlockList also matches the IPv4-mapped IPv6 spelling of each IPv4 rule.
const forbidden = new BlockList()
forbidden.addSubnet('0.0.0.0', 8)
forbidden.addSubnet('169.254.0.0', 16)
for (const metadataService of ['100.100.100.200', '168.63.129.16', '192.0.0.192'])
  forbidden.addAddress(metadataService)
forbidden.addAddress('::', 'ipv6')
forbidden.addSubnet('fe80::', 10, 'ipv6')
forbidden.addSubnet('fd00:ec2::', 32, 'ipv6')
forbidden.addAddress('fd20:ce::254', 'ipv6')
forbidden.addSubnet('64:ff9b::a9fe:0', 112, 'ipv6')

export const unbracketed = (host: string): string => host.replace(/^\[|\]$/g, '')

/** Refuses a link-local or cloud metadata host, by name or by address, without any look-up. */
export function checkHost(host: string): void {
  const address = unbracketed(host)
  const family = isIP(address)
  if (
    family ? forbidden.check(address, family === 6 ? 'ipv6' : 'ipv4') : METADATA_HOSTS.test(host)
  ) {
    throw new RefusedAddress(`${host} is a link-local or metadata address, which is never fetched`)
  }
}

/** The addresses of a host, every one of them allowed. */
export async function resolveAllowed(host: string): Promise<LookupAddress[]> {
  checkHost(host)
  const addresses = await dns.lookup(unbracketed(host), { all: true })
  for (const { address } of addresses) checkHost(address)
  return addresses
}

export function isLoopback(host: string): boolean {
  return /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/.test(host)
}

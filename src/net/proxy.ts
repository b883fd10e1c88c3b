import http from 'node:http'
import https from 'node:https'
import { BlockList, isIP } from 'node:net'
import { type ConnectionOptions, checkServerIdentity } from 'node:tls'
import { UserError } from '../system/errors.ts'
import { isLoopback, unbracketed } from './address-guard.ts'

const variable = (name: string): string =>
  process.env[name] || process.env[name.toUpperCase()] || ''

function isInRange(address: string, range: string): boolean {
  const [network = '', bits] = range.split('/')
  const family = isIP(network) === 6 ? 'ipv6' : 'ipv4'
  const list = new BlockList()
  try {
    list.addSubnet(network, Number(bits), family)
  } catch {
    return false
  }
  return list.check(address, family)
}

function isExempt(url: URL, entry: string): boolean {
  const host = unbracketed(url.hostname)
  if (entry.includes('/')) return isInRange(host, entry)
  const domain = `.${entry.replace(/^\*?\./, '')}`
  const port = url.port || (url.protocol === 'https:' ? 443 : 80)
  return entry === '*' || `.${host}`.endsWith(domain) || `.${url.hostname}:${port}`.endsWith(domain)
}

/**
 * The proxy that the environment names for a URL, read as kubectl and Helm read it
 * (golang.org/x/net/http/httpproxy). proxy-from-env differs: it knows no address ranges, and
 * exempts no subdomain of `example.org`.
 */
export function proxyFor(url: URL): string | undefined {
  const proxy = variable(url.protocol === 'https:' ? 'https_proxy' : 'http_proxy')
  const exemptions =
    variable('no_proxy')
      .toLowerCase()
      .match(/[^\s,]+/g) ?? []
  if (!proxy || isLoopback(url.hostname) || exemptions.some((entry) => isExempt(url, entry)))
    return undefined
  return proxy.includes('://') ? proxy : `http://${proxy}`
}

async function socksAgent(url: URL, proxy: string, tls: ConnectionOptions): Promise<http.Agent> {
  const { SocksProxyAgent } = await import('socks-proxy-agent')
  // Go lets the proxy resolve the name, which may exist only behind it.
  const agent = new SocksProxyAgent(proxy.replace(/^socks5:/, 'socks5h:'), { keepAlive: true })
  // The library drops an agent's TLS settings, and holds a server's certificate to the proxy's name
  // if the server has none.
  const checkIdentity: typeof checkServerIdentity = (_, certificate) =>
    checkServerIdentity(tls.servername ?? unbracketed(url.hostname), certificate)
  const connect = agent.connect.bind(agent)
  agent.connect = (request, options) =>
    connect(request, Object.assign(options, tls, { checkServerIdentity: checkIdentity }))
  return agent
}

export async function createAgent(
  url: URL,
  proxy: string | undefined,
  tls: ConnectionOptions = {},
): Promise<http.Agent> {
  const options = { ...tls, keepAlive: true }
  const secure = url.protocol === 'https:'
  if (!proxy) return secure ? new https.Agent(options) : new http.Agent(options)
  if (!URL.canParse(proxy))
    throw new UserError(
      'The address of the proxy is not a valid URL. Check HTTPS_PROXY and HTTP_PROXY.',
    )
  if (proxy.startsWith('socks')) return socksAgent(url, proxy, tls)
  const { HttpProxyAgent, HttpsProxyAgent } = await import('hpagent')
  return new (secure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy })
}

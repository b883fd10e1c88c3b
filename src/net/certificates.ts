import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { rootCertificates } from 'node:tls'

// Where helm, kubectl and Flux look, as Go's crypto/x509/root_linux.go lists the places.
const SYSTEM_FILES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/tls/cacert.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
]
const SYSTEM_FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs']
const CERTIFICATE = /-----BEGIN CERTIFICATE-----([\w\s+/=]+)-----END CERTIFICATE-----/g

/** Like Go, this passes over a file or a folder that cannot be read. */
function orNothing(read: () => string[]): string[] {
  try {
    return read()
  } catch {
    return []
  }
}

/** The authorities that Go would trust on this machine, together with those of Node. */
export function trustedCertificates(): string[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env
  const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : SYSTEM_FOLDERS
  const files = [
    SSL_CERT_FILE || SYSTEM_FILES.find((path) => existsSync(path)),
    NODE_EXTRA_CA_CERTS,
    ...folders.flatMap((folder) =>
      orNothing(() => readdirSync(folder).map((name) => join(folder, name))),
    ),
  ]
  const texts = files.flatMap((path) => (path ? orNothing(() => [readFileSync(path, 'utf8')]) : []))
  // Most authorities are in several places, and loading each again would triple the time.
  const byContent = [...rootCertificates, ...texts].flatMap((text) =>
    [...text.matchAll(CERTIFICATE)].map(
      ([pem, body = '']) => [body.replace(/\s/g, ''), pem] as const,
    ),
  )
  return [...new Map(byContent).values()]
}

/** A directory of another Git repository, as a kustomization file names it. */
export interface GitBase {
  repository: string
  path: string
  ref: string
  submodules: boolean
}

/** Whether kustomize would go to the network for this entry. */
export function isRemoteAddress(entry: string): boolean {
  return /^(git::|[a-z][a-z0-9+.-]*:\/\/|[a-z][\w.-]*@|github\.com[/:])/i.test(entry)
}

/** An http address may be a file or a repository; this says that it cannot be a file. */
export function isPlainlyGit(entry: string): boolean {
  return (
    !/^https?:\/\//i.test(entry) ||
    /[?&](ref|version)=|\.git(\/|$)|[^:]\/\/|\/_git\//.test(entry) ||
    /^https:\/\/github\.com\/(?!.*\.(ya?ml|json)$)/.test(entry)
  )
}

export function parseGitBase(entry: string): GitBase {
  const [address = '', query] = entry
    .replace(/^git::/i, '')
    .replace(/^github\.com[/:]/i, 'https://github.com/')
    .split('?')
  const [, host = '', rest = ''] = /^(\w+:\/\/[^/]*\/|[^/:]+[:/])(.*)$/.exec(address) ?? []
  // The repository ends at an explicit marker, or else after its owner and name.
  const forms = [
    /^(.*?_git\/[^/]+)\/*(.*)$/,
    /^(.*?)\/\/(.*)$/,
    /^(.*?\.git)(?:\/(.*))?$/,
    /^([^/]+\/[^/]+)\/?(.*)$/,
  ]
  const [, name = rest, path = ''] = forms.map((form) => form.exec(rest)).find(Boolean) ?? []
  const parameters = new URLSearchParams(query)
  return {
    repository: host + name,
    path,
    ref: parameters.get('ref') || parameters.get('version') || 'HEAD',
    submodules: parameters.get('submodules') !== 'false',
  }
}

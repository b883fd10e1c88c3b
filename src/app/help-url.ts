const PAGE = 'docs/guide/troubleshooting.md'

/** The page as it is installed beside dist/. */
export const installedHelpUrl = (): string => new URL(`../${PAGE}`, import.meta.url).href

/**
 * The page in the action's own repository, at the ref that the workflow uses. The runner names
 * neither for an action that is used by its path.
 */
export function actionHelpUrl(serverUrl: string, env = process.env): string | undefined {
  const { GITHUB_ACTION_REPOSITORY: repository, GITHUB_ACTION_REF: ref } = env
  const isPlain = [repository, ref].every((name) => /^[\w./-]+$/.test(name ?? ''))
  return isPlain ? `${serverUrl}/${repository}/blob/${ref}/${PAGE}` : undefined
}

/**
 * `FLUX_PLAN_SHORTCUTS=off` has everything done the plain way. docs/reference/performance.md lists
 * what that switches off.
 */
export const takesShortcuts = (): boolean => process.env.FLUX_PLAN_SHORTCUTS !== 'off'

/**
 * Marks a live Secret of which only the keys were read. Such a Secret may override a variable, but
 * never shows that a variable is undefined.
 */
export const KEYS_ONLY = 'flux-plan/keys-only'

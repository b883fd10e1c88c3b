/** An id is `Kind/namespace/name`, or `Kind/name`. */
export const kindOf = (id: string): string => id.split('/', 1)[0] ?? ''

export const nameOf = (id: string): string => id.slice(id.lastIndexOf('/') + 1)

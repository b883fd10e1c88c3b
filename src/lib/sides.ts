export type Side = 'base' | 'head'
export type Sides<T> = Record<Side, T>
export const SIDES = ['base', 'head'] as const

export function bothSides<T>(make: (side: Side) => T): Sides<T> {
  return { base: make('base'), head: make('head') }
}

export async function onBothSides<T>(make: (side: Side) => Promise<T>): Promise<Sides<T>> {
  const [base, head] = await Promise.all([make('base'), make('head')])
  return { base, head }
}

export { lineOfKeys } from '../locate/leaves.ts'
export { placedAt } from './place.ts'

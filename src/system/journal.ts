export { keepJournal } from './cleanup.ts'

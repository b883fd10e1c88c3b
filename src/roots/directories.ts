export { readableText } from '../files/readable-text.ts'

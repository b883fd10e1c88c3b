import { cases } from '../support/cases.ts'

cases('resource-sets')

import { cases } from '../support/cases.ts'

cases('flux-flags')

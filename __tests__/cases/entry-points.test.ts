import { cases } from '../support/cases.ts'

cases('entry-points')

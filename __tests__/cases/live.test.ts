import { cases } from '../support/cases.ts'

cases('live')

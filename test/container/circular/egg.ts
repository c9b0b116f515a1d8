import { Injectable } from 'toolhand';
import { Hen } from './hen';

@Injectable()
export class Egg {
  constructor(readonly hen: Hen) {}
}

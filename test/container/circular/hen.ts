import { Injectable } from 'toolhand';
import { Egg } from './egg';

@Injectable()
export class Hen {
  constructor(readonly egg: Egg) {}
}

import { openStore } from '../../src/store/open';
import { newPath } from '../store/folders';
import { handoverRules } from './handover';
import { lineRules, withRunners } from './line';

describe('in memory', () => {
  describe('the line', () => lineRules(() => withRunners(openStore(':memory:'))));
  describe('between runners', () => handoverRules(() => ':memory:'));
});

describe('on SQLite', () => {
  describe('the line', () => lineRules(() => withRunners(newPath())));
  describe('between runners', () => handoverRules(newPath));
});

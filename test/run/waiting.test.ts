import { openStore } from '../../src/store/open';
import { newPath } from '../store/folders';
import { waitingRules } from './waiting';

describe('in memory', () => waitingRules(async () => openStore(':memory:')));
describe('on SQLite', () => waitingRules(async () => newPath()));

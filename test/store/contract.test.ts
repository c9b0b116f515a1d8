import { openStore } from '../../src/store/open';
import { storeContract } from './contract';
import { newPath } from './folders';

describe('the in-memory store', () => storeContract(() => openStore(':memory:')));
describe('the SQLite store', () => storeContract(() => openStore(newPath())));

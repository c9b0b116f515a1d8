import { openStore } from '../../src/store/open';
import { manyCustomers } from './customers';
import { newPath } from './folders';

describe('many customers in memory', () => manyCustomers(() => openStore(':memory:')));
describe('many customers on SQLite', () => manyCustomers(() => openStore(newPath())));

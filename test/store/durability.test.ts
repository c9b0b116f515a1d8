import { dirname } from 'node:path';
import { durability } from './durability';
import { filesIn, newPath } from './folders';

durability({ create: newPath, dump: (path) => Object.values(filesIn(dirname(path))).join() });

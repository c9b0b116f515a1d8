import { readdirSync, readlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { openStore } from '../../src/store/open';
import { fill } from './contract';
import { newPath } from './folders';

function openFilesBeside(path: string): string[] {
  const targets = readdirSync('/proc/self/fd').map((descriptor) => {
    try {
      return readlinkSync(`/proc/self/fd/${descriptor}`);
    } catch {
      return ''; // The descriptor that listed the folder.
    }
  });
  return targets.filter((target) => target.startsWith(dirname(path)));
}

test('close lets go of the file, after writes, an erasure and a second store on it', async () => {
  const path = newPath();
  const [first, second] = [openStore(path), openStore(path)];
  await fill(first, { id: 'one', userId: 'ann' }, 'text');
  await fill(second, { id: 'two' }, 'text');
  await first.deleteUser('ann');
  expect(openFilesBeside(path)).toContain(path);
  await Promise.all([first.close(), second.close()]);
  expect(openFilesBeside(path)).toEqual([]);
});

test('close lets go of a file that the store refused', async () => {
  const path = newPath();
  writeFileSync(path, 'Dear diary,\n');
  const store = openStore(path);
  await expect(store.listSessions()).rejects.toThrow('no database');
  await store.close();
  expect(openFilesBeside(path)).toEqual([]);
});

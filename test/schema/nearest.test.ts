import { nearest } from '../../src/schema/nearest';

const names = ['addTask', 'listTasks', 'completeTask', 'getWeather'];

describe('the nearest names', () => {
  it.each([
    ['list_tasks', 'listTasks'],
    ['adTask', 'addTask'],
    ['functions.tools.getWeather', 'getWeather'],
    ['weather', 'getWeather'],
  ])('to %s start with %s', (name, expected) => {
    expect(nearest(name, names, 1)).toEqual([expected]);
  });

  it('are none when nothing is near', () => {
    expect(nearest('refund', names)).toEqual([]);
  });
});

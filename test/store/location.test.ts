import { homedir } from 'node:os';
import { resolve } from 'node:path';
import t from 'tap';
import { defaultLocation, describeLocation, parseLocation } from '../../src/store/location.ts';

t.test('locations, as they are shown', async (t) => {
  for (const [text, shown] of [
    ['MEMORY', 'memory'],
    ['state', resolve('state')],
    ['~/state', `${homedir()}/state`],
    ['REDISS://me:hunter2@cache:6380/2?password=hunter2', 'rediss://cache:6380/2'],
  ]) {
    t.equal(describeLocation(parseLocation(text)!), shown);
  }
  for (const text of [
    'http://cache',
    'redis://',
    'redis://cache/db',
    'redis:/cache',
    'cache:6379',
    'redis://:100%@cache',
  ]) {
    t.equal(parseLocation(text), undefined, text);
  }
});

t.test("the default is the user's state folder", async (t) => {
  const folder = (env, platform) => describeLocation(defaultLocation(env, platform));
  t.equal(folder({ XDG_STATE_HOME: '/state' }, 'linux'), '/state/toolpin');
  t.equal(folder({ XDG_STATE_HOME: 'relative' }, 'linux'), `${homedir()}/.local/state/toolpin`);
  t.equal(folder({}, 'darwin'), `${homedir()}/Library/Application Support/toolpin`);
  t.equal(folder({ LOCALAPPDATA: '/Local' }, 'win32'), '/Local/toolpin');
});

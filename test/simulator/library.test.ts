import t from 'tap';
import { seededRandom, toolLibrary } from '../../src/simulator/library.ts';

t.test('a library is seeded, has distinct names, and varies around the size asked for', async (t) => {
  for (const tokensEach of [80, 150, 700]) {
    const options = { count: 300, tokensEach, seed: 3 };
    const library = toolLibrary(options);
    const sizes = library.map((tool) => JSON.stringify(tool).length / 4);
    const mean = sizes.reduce((sum, size) => sum + size) / sizes.length;
    t.ok(Math.abs(mean / tokensEach - 1) < 0.1, `a mean of ${mean} for ${tokensEach}`);
    t.ok(Math.max(...sizes) > 1.5 * Math.min(...sizes));
    t.equal(new Set(library.map(({ name }) => name)).size, 300);
    t.equal(JSON.stringify(toolLibrary(options)), JSON.stringify(library));
    t.not(JSON.stringify(toolLibrary({ ...options, seed: 4 })), JSON.stringify(library));
  }
});

t.test('a shuffle keeps the items, and a sample their order', async (t) => {
  const random = seededRandom(1);
  const letters = 'abcdefghij'.split('');
  const shuffled = random.shuffle(letters);
  t.notSame(shuffled, letters);
  t.same(shuffled.toSorted(), letters);
  const sample = random.sample(letters, 4);
  t.same([new Set(sample).size, sample], [4, sample.toSorted()]);
});

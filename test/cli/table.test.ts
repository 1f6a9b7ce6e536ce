import t from 'tap';
import { formatTable } from '../../src/cli/table.ts';

t.test('columns line up, and a cell stays on its line', async (t) => {
  const columns = [{ title: 'name' }, { title: 'cached\ntokens', align: 'right' }] as const;
  t.same(formatTable(columns, [['a\nb', '7']], [['total']]).split('\n'), [
    '         cached',
    'name     tokens',
    '-------  ------',
    'a\\u{a}b       7',
    '-------  ------',
    'total',
  ]);
});

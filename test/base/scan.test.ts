import fc from 'fast-check';
import t from 'tap';
import { encodeBytes, Json, watchedIn } from '../../src/base/json/scan.ts';
import { setMember, splice } from '../../src/base/json/splice.ts';

const objects = fc.dictionary(fc.string(), fc.jsonValue({ stringUnit: 'grapheme' }), { minKeys: 1 });

await t.test('a splice changes one member and no other', async (t) => {
  const property = fc.property(objects, fc.nat(2), fc.boolean(), (object, indent, present) => {
    const before = present ? { target: 0, ...object } : object;
    const bytes = Buffer.from(JSON.stringify(before, null, indent));
    const edit = setMember(new Json(bytes.toString('latin1')).root(), 'target', encodeBytes('"é"'));
    const after = JSON.parse(Buffer.concat(splice(bytes, [edit])).toString());
    return JSON.stringify(after) === JSON.stringify({ ...before, target: 'é' });
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 300 }));
});

await t.test('what is not one plain object is unreadable', async (t) => {
  const whole = '{"a":[1,{"b":"\\\\\\""}],"c":null}';
  const cut = Array.from(whole, (_, length) => whole.slice(0, length));
  for (const text of [...cut, '[]', '{}x', '{"a":01}', '{"a":1,}', '{"a":1,"\\u0061":2}', `{"a":${'['.repeat(1e5)}`]) {
    t.throws(() => new Json(text).root(), { reason: /^(not-json|duplicate-member|too-deep)$/ });
  }
});

await t.test('an object gives its own watched members, and none of another', async (t) => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.string({ maxLength: 50, size: 'max' }),
      fc.constant(null),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('a', 'b', 'other'), tie('value')),
    ),
  }));
  const check = (json, span, expected) => {
    if (typeof expected === 'string' && json.string(span) !== expected) return false;
    const isObject = typeof expected === 'object' && expected !== null && !Array.isArray(expected);
    return (
      (span.elements ?? []).every((element, index) => check(json, element, expected[index])) &&
      ['a', 'b'].every((key) => {
        const member = watchedIn(span, key);
        return isObject && key in expected ? member && check(json, member, expected[key]) : member === undefined;
      })
    );
  };
  const property = fc.property(fc.array(value), (list) => {
    const json = new Json(JSON.stringify({ list }));
    return check(json, json.root(['a', 'b']).get('list'), list);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 500 }));
});

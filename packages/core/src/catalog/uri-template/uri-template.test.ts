import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isSafeVariable, isUriTemplate, UriTemplate } from './uri-template.js';

const match = (template, uri) => new UriTemplate(`x://${template}`).match(`x://${uri}`);

test.each([
  ['{title}', 'The%20Hobbit', { title: 'The Hobbit' }],
  ['{title}', 'Das Schloß 📚', { title: 'Das Schloß 📚' }],
  ['{title}', 'a%2fb%2541', { title: 'a/b%41' }],
  ['bücher/{id}', 'b%C3%BCcher/1', { id: '1' }],
  ['{name}.json', 'a.b.json', { name: 'a.b' }],
  ['{a}-{b}', 'x-y-z', { a: 'x-y', b: 'z' }],
  ['{a}2{b}', 'x2y%2Fz', { a: 'x', b: 'y/z' }],
  ['{a,b}', '1,2', { a: '1', b: '2' }],
  ['{list*}', 'a,b%2Cc', { list: ['a', 'b,c'] }],
  ['{a:2}{b}', '%C3%A9%2Fz', { a: 'é/', b: 'z' }],
  ['{id:2}/{id}', 'ab/abc', { id: 'abc' }],
  ['{+path}/meta', 'a/meta/b/meta', { path: 'a/meta/b' }],
  ['{+path}{?q}', 'a/b?q=1', { path: 'a/b', q: '1' }],
  ['{+path}{#part}', 'a/b#c/d', { path: 'a/b', part: 'c/d' }],
  ['{name}{.ext}', 'a.b.json', { name: 'a.b', ext: 'json' }],
  ['{name}{.ext}', 'a', { name: 'a' }],
  ['a{.ext}', 'a.tar.gz', { ext: 'tar.gz' }],
  ['a{/b,c}', 'a/1', { b: '1' }],
  ['a{/parts*}{.ext}', 'a/b/c.md', { parts: ['b', 'c'], ext: 'md' }],
  ['a{/parts*}', 'a', { parts: [] }],
  ['a{;x,y,z}', 'a;x=1;z', { x: '1', z: '' }],
  ['a{;x*}{;y}', 'a;x=1;x=2;y=3', { x: ['1', '2'], y: '3' }],
  ['s{?q,limit}', 's', {}],
  ['s{?q,limit}', 's?limit=1&other=%&q=a%26b+c', { q: 'a&b+c', limit: '1' }],
  ['s{?tag*}', 's?tag=a&tag=b', { tag: ['a', 'b'] }],
  ['s{?tag*}', 's?tag=a&utm=x', { tag: ['a'] }],
  ['s{?filter*}', 's?color=red&size=extra%20large', { filter: ['color=red', 'size=extra large'] }],
  ['s?v=2{&q,filter*}', 's?color=red&q=dune&v=2', { q: 'dune', filter: ['color=red'] }],
  ['café/My Notes/{id}', 'caf%C3%A9/My%20Notes/7', { id: '7' }],
  ['caf%C3%A9/{id}', 'café/7', { id: '7' }],
  ['s?v=2&id={id}{&q}', 's?q=&id=7&v=2', { id: '7', q: '' }],
  ['s{?a}{&b}', 's&b=1', { b: '1' }],
  ['s{?q}{#part}', 's?q=1#top', { q: '1', part: 'top' }],
  ['s?q={q}', 's?q=1', { q: '1' }],
  ['{constructor}/{user-id}', 'a/b', { constructor: 'a', 'user-id': 'b' }],
])('%s matches %s', (template, uri, variables) => {
  expect(match(template, uri)).toEqual(variables);
});

test.each([
  ...['', 'a/b', 'a?b', 'a#b', '%', '%zz', '%C3'].map((uri) => ['{id}', uri]),
  ['a/{id}', 'a%2F1'],
  ['{id:2}', 'abc'],
  ['{id:2}/{id}', 'ax/abc'],
  ['{id}/{id}', 'a/ab'],
  ['a{;x}', 'a;xy=1'],
  ['s{?q}', 'st'],
  ['s{?q}', 's?q=%'],
  ['s{?q:1}', 's?q=ab'],
  ['s?v=2{&q}', 's?q=1'],
])('%s does not match %s', (template, uri) => {
  expect(match(template, uri)).toBeUndefined();
});

test('a URI that would make an expression backtrack for hours is refused', () => {
  expect(match('{a}-{b}-{c}-{d}.json', 'a-'.repeat(50_000))).toBeUndefined();
});

test.each([
  ['x://{id', /brace has no partner/],
  ['x://id}', /brace has no partner/],
  ...['{}', '{a b}', '{=a}', '{a:0}', '{a,}'].map((text) => [text, /is not an expression/]),
  ['x://{a}{b}', /where "b" begins/],
  ['x://s{?q}/more', /Move the query to the end/],
  ['x://100%/{a}', /%25/],
])('%s is not a valid template', (text, message) => {
  expect(isUriTemplate(text)).toBe(true);
  expect(() => new UriTemplate(text)).toThrow(message);
});

test('a template lists its variables once each', () => {
  expect(new UriTemplate('x://{a:1}/{a}{/b*}{?c,d}').variables).toEqual(['a', 'b', 'c', 'd']);
  expect(isUriTemplate('x://a')).toBe(false);
});

test('a safe variable cannot leave a directory', () => {
  const unsafe = [
    '..',
    '../a',
    'a/../b',
    'a\\..',
    '/a',
    '\\a',
    'C:\\a',
    'c:/a',
    'C:..',
    'a\0',
    ['a', '..'],
    ['', 'a'],
  ];
  const safe = ['a..b', '...', '.a', 'a/b', 'a:b', '', ['a', 'b'], []];
  expect([...unsafe, ...safe].filter(isSafeVariable)).toEqual(safe);
});

const TEMPLATE = new UriTemplate('x://{a,b}/{+c}/end{/d*}{;e}{?f,g*}{#h}');

test('matching gives back the values that were expanded', () => {
  const text = fc.string({
    unit: fc.oneof(fc.constantFrom(...'/?#&=,;.%+ 25'.split('')), fc.constantFrom('é', '📚')),
    minLength: 1,
  });
  const list = fc.array(text, { minLength: 1, maxLength: 3 });
  const values = fc.record(
    { a: text, b: text, c: text, d: list, e: text, f: text, g: list, h: text },
    { requiredKeys: ['a', 'b', 'c', 'd'], noNullPrototype: true },
  );
  const written = (lead, value) => [value ?? []].flat().map((item) => lead + encodeURIComponent(item));
  fc.assert(
    fc.property(values, (variables) => {
      const { a, b, c, d, e, f, g, h } = variables;
      const query = [...written('g=', g), ...written('f=', f)].join('&');
      const path = [
        written('', a),
        written(',', b),
        written('/', c),
        '/end',
        written('/', d),
        written(';e=', e),
      ];
      const uri = ['x://', ...path, query && `?${query}`, written('#', h)].flat().join('');
      expect(TEMPLATE.match(uri)).toEqual(variables);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('matching never throws', () => {
  const unit = fc.constantFrom(...'/?#&=,;%a'.split(''), '%2F', '%C3', '\ud800', '\n', '/end', ';e', 'f=');
  fc.assert(
    fc.property(fc.string({ unit }), (rest) => {
      expect(() => TEMPLATE.match(`x://a,b/c/end${rest}`)).not.toThrow();
    }),
    { seed: 1, numRuns: 2000 },
  );
});

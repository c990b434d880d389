import { isObject, listOf, objectOf, type Entry, type ListedTool, type Tool } from '#core';
import { countTerms, type Frequencies } from './ranking.js';
import { wordsOf } from './terms.js';

interface ToolTerms extends Frequencies {
  readonly name: string;
  readonly nameWords: readonly string[];
}

// By the tool, whose entries are made anew after each change of the catalog.
const frequencies = new WeakMap<Tool, ToolTerms>();

/** The names of the fields in a schema, at any depth. */
function fieldNames(root: object): Set<string> {
  const names = new Set<string>();
  const schemas: unknown[] = [root];
  for (const schema of schemas) {
    if (!isObject(schema)) continue;
    const { properties, $defs, items, anyOf, oneOf, allOf } = schema;
    for (const name of Object.keys(objectOf(properties))) names.add(name);
    schemas.push(
      items,
      ...[properties, $defs].flatMap((named) => Object.values(objectOf(named))),
      ...[anyOf, oneOf, allOf].flatMap(listOf),
    );
  }
  return names;
}

/** Counted when a search first meets the tool. */
export function frequenciesOf({ item, name }: Entry<Tool>): ToolTerms {
  let known = frequencies.get(item);
  // An included server's tool has another name under each prefix.
  if (known?.name !== name) {
    const { title, description = '', annotations, inputSchema } = JSON.parse(item.listing) as ListedTool;
    const counted = countTerms({
      name: `${name} ${title ?? annotations?.title ?? ''}`,
      description,
      fields: [...fieldNames(inputSchema)].join(' '),
    });
    frequencies.set(item, (known = { ...counted, name, nameWords: wordsOf(name) }));
  }
  return known;
}

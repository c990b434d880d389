import { isObject, listOf, objectOf, quote, type JsonObject, type References } from '#core';
import { UnsupportedRoute, type LinkedSchema } from '../route.js';
import type { NodeOf } from './link.js';
import { isReference } from './references.js';

/** Schemas by their names. */
type Named = Map<string, unknown>;

/** Finds the schemas that a `discriminator` chooses from, where they name their parent and it does not list them. */
export class Subtypes {
  readonly #references: References;
  #named: Named | undefined;
  #heirs: Map<unknown, Named> | undefined;

  constructor(references: References) {
    this.#references = references;
  }

  /** Makes `node` a union of the subtypes of its `source`, if that has any. */
  addTo(node: LinkedSchema, source: JsonObject, nodeOf: NodeOf): LinkedSchema {
    const { discriminator } = source;
    // In OpenAPI 2.0 the discriminator is only the name of the field.
    const { propertyName = discriminator, mapping } = objectOf(discriminator);
    if (typeof propertyName !== 'string' || node.anyOf) return node;
    const byTag = this.#byTag(source, objectOf(mapping));
    const subtypes = [...new Set(byTag.values())].filter((subtype) => subtype !== source);
    if (subtypes.length === 0) return node;

    // The tags are only described, since many documents leave out a mapping that their API has.
    const properties = objectOf(node.properties);
    const tag = {
      note: `Names the subtype: ${[...byTag.keys()].map(quote).join(', ')}.`,
      allOf: [properties[propertyName] ?? { type: 'string' }],
    };
    return {
      ...node,
      properties: { ...properties, [propertyName]: tag },
      // The last branch is for a value of the parent's own type.
      anyOf: [...subtypes.map((subtype) => nodeOf(subtype)), { properties: {} }],
    };
  }

  /** The mapped schemas under their tags, and the other heirs under their names. */
  #byTag(parent: JsonObject, mapping: JsonObject): Named {
    const named = (this.#named ??= this.#findNamed());
    const mapped = Object.entries(mapping)
      .map(([tag, ref]) => [tag, named.get(ref as string) ?? this.#resolve(ref, parent)] as const)
      .filter(([, schema]) => isObject(schema));
    const isMapped = new Set(mapped.map(([, schema]) => schema));
    const heirs = [...((this.#heirs ??= this.#findHeirs(named)).get(parent) ?? [])];
    return new Map([...mapped, ...heirs.filter(([, schema]) => !isMapped.has(schema))]);
  }

  #findNamed(): Named {
    const { root } = this.#references;
    const { definitions, $defs, components } = objectOf(root);
    const entries = [
      ...listOf(root).map((schema) => [String(objectOf(schema).$id), schema] as const),
      ...[definitions, $defs, objectOf(components).schemas].flatMap((group) =>
        Object.entries(objectOf(this.#dereference(group))),
      ),
    ];
    return new Map(entries.map(([name, schema]) => [name, this.#dereference(schema)]));
  }

  /** For each schema with a discriminator, the named ones that have it in their `allOf`, at any remove. */
  #findHeirs(named: Named): Map<unknown, Named> {
    const heirs = new Map<unknown, Named>();
    for (const [name, schema] of named) {
      const ancestors = new Set([objectOf(schema)]);
      for (const ancestor of ancestors) {
        for (const part of [this.#resolve(ancestor.$ref, ancestor), ...listOf(ancestor.allOf)])
          if (isObject(part)) ancestors.add(part);
        if (ancestor !== schema && ancestor.discriminator)
          heirs.set(ancestor, (heirs.get(ancestor) ?? new Map<string, unknown>()).set(name, schema));
      }
    }
    return heirs;
  }

  /** A document that is split into files names each schema with a reference to its file. */
  #dereference(value: unknown): unknown {
    return isReference(value) && Object.keys(value).length === 1 ? this.#resolve(value.$ref, value) : value;
  }

  /** A schema that cannot be read is no subtype, and must not fail the routes that do not use it. */
  #resolve(ref: unknown, holder: JsonObject): unknown {
    try {
      return this.#references.resolve(ref, holder);
    } catch (error) {
      if (error instanceof UnsupportedRoute) return undefined;
      throw error;
    }
  }
}

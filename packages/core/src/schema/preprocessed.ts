import type { StandardSchemaV1 } from '@standard-schema/spec';
import { copyDeclared } from './declared.js';
import { generateJson } from './generated.js';
import { Losses } from './losses.js';
import { shapeOf, type Shape } from './shape.js';
import type { ArgumentRules, Issue } from './types.js';

const shapes = new WeakMap<StandardSchemaV1, Shape>();

/** A preprocessor may read any key, so what the schema after it would lose is known only once it has run. */
export function lossesAfterPreprocessing(
  schema: StandardSchemaV1,
  value: unknown,
  rules: ArgumentRules,
): Issue[] {
  if (typeof value !== 'object' || value === null) return [];
  if (!shapes.has(schema)) shapes.set(schema, shapeOf(generateJson(schema, 'input', 'The input schema')));
  const losses = new Losses(rules, true);
  copyDeclared(value, shapes.get(schema)!, losses);
  return losses.issues;
}

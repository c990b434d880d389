import type { StandardSchemaV1 } from '@standard-schema/spec';
import { copyDeclared } from './declared.js';
import { generateJson } from './generated.js';
import { Losses } from './losses.js';
import { shapeOf, type Shape } from './shape.js';
import type { ArgumentRules, Validate } from './types.js';
import { hasUserCode, zodValidator } from './zod-guard.js';
import { copyOf, isPreprocess, type ZodSchema } from './zod.js';

/** A `z.preprocess` may read any key, so undeclared keys are looked for in the value that it gives. */
export function zodValidatorWithLosses(schema: StandardSchemaV1 & ZodSchema): Validate {
  const standard = schema['~standard'];
  if (!hasUserCode(schema)) return (value) => standard.validate(value);
  // zod passes nothing of ours to a check, so each of a server's few settings gets a copy of the schema.
  const validators = new Map<string | undefined, Validate>();
  return (value, rules) => {
    const key = rules && JSON.stringify(rules.ignoreArguments);
    if (!validators.has(key))
      validators.set(key, zodValidator(schema, rules && ((node) => checkingLosses(node, rules))));
    return validators.get(key)!(value);
  };
}

function checkingLosses(node: ZodSchema, rules: ArgumentRules): ZodSchema {
  const { def } = node._zod;
  if (!isPreprocess(def)) return node;
  let shape: Shape | undefined;
  const checked = def.in.check(({ value, issues }) => {
    if (typeof value !== 'object' || value === null) return;
    shape ??= shapeOf(generateJson(def.out as ZodSchema & StandardSchemaV1, 'input', 'The input schema'));
    const losses = new Losses(rules, true);
    copyDeclared(value, shape, losses);
    issues.push(...losses.issues.map((issue) => ({ ...issue, code: 'custom' })));
  });
  return copyOf(node, def.checks, (child) => (child === def.in ? checked : child));
}

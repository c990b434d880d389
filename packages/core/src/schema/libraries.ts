import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonObject } from '../support/json.js';
import { andThen } from '../support/maybe-promise.js';
import { checkingPartsFirst } from './parts.js';
import type { Validate, Validator } from './types.js';
import { isZodNode } from './zod-nodes.js';
import { zodValidator } from './zod.js';

// Standard Schema cannot ask a library to stop at the first issue, which a large value needs.
// Each library that has a way of its own is asked in that way, and the others get the value in parts.

export function libraryValidator(schema: StandardSchemaV1, json: JsonObject): Validator {
  if (isZodNode(schema)) return zodValidator(schema);
  const standard = schema['~standard'];
  const validate: Validate = (value) => standard.validate(value);
  const inParts = checkingPartsFirst(
    standard.vendor === 'effect' ? rethrowingDefects(validate) : validate,
    json,
  );
  if (standard.vendor === 'valibot') return valibotValidator(schema, inParts);
  return { validate: isArkType(schema) ? arkTypeValidate(schema, inParts) : inParts };
}

/** Effect reports a refinement that throws as an issue with no path, whose message is the stack. No client may see that. */
function rethrowingDefects(validate: Validate): Validate {
  return (value) =>
    andThen(validate(value), (verdict) => {
      const defect = verdict.issues?.find(({ path }) => !path);
      if (defect) throw new Error(defect.message);
      return verdict;
    });
}

/** A schema or an action. */
interface ValibotNode {
  readonly kind: string;
  readonly type: string;
  readonly async: boolean;
  '~run': (dataset: object, config: { abortEarly?: boolean }) => unknown;
}

/** The asynchronous forms of these check all their members at once, even under `abortEarly`. */
const VALIBOT_COLLECTIONS = ['array', 'record', 'tuple_with_rest', 'object_with_rest'];

function valibotValidator(schema: StandardSchemaV1, inParts: Validate): Validator {
  const standard = schema['~standard'];
  const nodes = valibotNodes(schema, 'ignore');
  const inputNodes = valibotNodes(schema, 'input');
  // A pipe at the root may begin with one schema and end with another.
  const roots = [inputNodes, nodes].map((list) => list.findLast(({ kind }) => kind === 'schema'));
  const checksAllAtOnce = nodes.some((node) => node.async && isCollection(node));
  // The last schema of an asynchronous pipe runs only after its setting has been taken back.
  const endsLater = roots[0] !== roots[1] && nodes.some(({ async }) => async);
  if (checksAllAtOnce || endsLater || !roots.every(canChange)) return { validate: inParts };

  // `validate` takes no settings, but each schema hands its own down. So the roots get ours, for this call only.
  const validateToFirstIssue: Validate = (value) => {
    const runs = new Map(roots.map((root) => [root, root['~run']]));
    for (const [root, run] of runs)
      root['~run'] = (dataset, config) => run.call(root, dataset, { ...config, abortEarly: true });
    try {
      return standard.validate(value);
    } finally {
      for (const [root, run] of runs) root['~run'] = run;
    }
  };
  return {
    validate: (value, isLarge) => (isLarge ? validateToFirstIssue(value) : standard.validate(value)),
    stopsEarly: true,
    // The input side lacks the nodes that follow a transform.
    mayParseText: nodes.filter(isCollection).length > inputNodes.filter(isCollection).length,
  };
}

function canChange(node: ValibotNode | undefined): node is ValibotNode {
  return node !== undefined && !Object.isFrozen(node);
}

function isCollection({ type }: ValibotNode): boolean {
  return VALIBOT_COLLECTIONS.includes(type);
}

/**
 * `toStandardJsonSchema` hides the schema, but its converter shows each node, children first. Gives none if the
 * converter throws, as it does for a lazy schema that needs its input.
 */
function valibotNodes(schema: StandardSchemaV1, typeMode: 'input' | 'ignore'): ValibotNode[] {
  const nodes: ValibotNode[] = [];
  try {
    (schema as StandardSchemaV1 & StandardJSONSchemaV1)['~standard'].jsonSchema.input({
      target: 'draft-2020-12',
      libraryOptions: {
        typeMode,
        errorMode: 'ignore',
        overrideSchema: ({ valibotSchema }: { valibotSchema: ValibotNode }) => void nodes.push(valibotSchema),
        overrideAction: ({ valibotAction }: { valibotAction: ValibotNode }) => void nodes.push(valibotAction),
      },
    });
  } catch {
    return [];
  }
  return nodes;
}

interface ArkType {
  readonly in: ArkType;
  equals(other: ArkType): boolean;
  allows(value: unknown): boolean;
}

function isArkType(schema: StandardSchemaV1): schema is StandardSchemaV1 & ArkType {
  return schema['~standard'].vendor === 'arktype' && 'allows' in schema && 'in' in schema;
}

/** `allows` stops at the first issue, but runs no morph. It is the whole check of a type that changes nothing. */
function arkTypeValidate(type: ArkType, inParts: Validate): Validate {
  let changesNothing: boolean | undefined;
  return (value, isLarge) =>
    isLarge && (changesNothing ??= type.in.equals(type)) && type.allows(value)
      ? { value }
      : inParts(value, isLarge);
}

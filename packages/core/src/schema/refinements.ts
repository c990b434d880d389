import { compileSchema, libraryValidator } from './compile.js';
import { isStandardSchema, plainText } from './plain.js';
import { describeIssues, pathOf } from './problems.js';
import type { Refinement } from './typebox.js';
import type { Issue, Schema, Validate } from './types.js';

/** Gives the problem of a value, if it has one. Those of the field `absent`, which arrives later, are left out. */
export type RefinementCheck = (value: unknown, absent?: string) => Promise<string | undefined>;

/** The JSON Schema has judged types and keys. A library would refuse the text that stands for a date or a file. */
function isOfShape({ code, kind }: Issue & { code?: string; kind?: string }): boolean {
  return code === 'invalid_type' || code === 'unrecognized_keys' || kind === 'schema';
}

function validatorOf(schema: Schema, subject: string): Validate | undefined {
  if (isStandardSchema(schema)) return libraryValidator(schema, subject)();
  const refinements: Refinement[] = [];
  plainText(schema, subject, refinements);
  return refinements.length > 0 ? compileSchema(schema, 'input', subject).validator() : undefined;
}

/** The checks of a schema that its JSON Schema cannot state, for a value that has passed the latter. */
export function refinementsOf(schema: Schema, subject: string): RefinementCheck | undefined {
  const validate = validatorOf(schema, subject);
  if (!validate) return undefined;
  return async (value, absent) => {
    const { issues = [] } = await validate(value);
    const isAbsent = (issue: Issue): boolean => absent !== undefined && pathOf(issue)[0] === absent;
    const problems = issues.filter((issue) => !isOfShape(issue) && !isAbsent(issue));
    return problems.length > 0 ? describeIssues(problems) : undefined;
  };
}

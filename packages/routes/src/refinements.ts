import { refinementsOf, type Schema } from '#core';
import type { PlaceValues, Route } from './route.js';

const PLACES = ['params', 'query', 'body'] as const;

/** Runs the refinements of the schemas that a tool's author wrote, since the route may not know them. */
export function refinerOf(
  owner: string,
  schemas: Record<keyof PlaceValues, Schema | undefined>,
  upload: string | undefined,
): Route['refine'] {
  const checks = PLACES.flatMap((place) => {
    const schema = schemas[place];
    const check = schema && refinementsOf(schema, `${owner}: the ${place} schema`);
    return check ? [{ place, check }] : [];
  });
  if (checks.length === 0) return undefined;
  return async (values) => {
    for (const { place, check } of checks) {
      const problem = await check(values[place], place === 'body' ? upload : undefined);
      if (problem !== undefined) return problem;
    }
    return undefined;
  };
}

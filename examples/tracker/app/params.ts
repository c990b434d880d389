import { z } from 'zod';

/** The `:id` of a path, which must fit a Postgres integer. */
export const params = z.object({
  id: z.coerce
    .number()
    .int()
    .positive()
    .max(2 ** 31 - 1),
});

export const NO_CARD = { error: 'There is no such card.' };

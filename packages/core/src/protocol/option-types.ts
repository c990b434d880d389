import { isObject, isStringArray, quote } from '../support/json.js';

type Test = (value: unknown) => boolean;
type OptionType = readonly [test: Test, expected: string];

const isString: Test = (value) => typeof value === 'string';
const isBoolean: Test = (value) => typeof value === 'boolean';
const isFunction: Test = (value) => typeof value === 'function';
const isFraction: Test = (value) => typeof value === 'number' && value >= 0 && value <= 1;
const TIMESTAMP =
  /^(\d{4}-\d\d-\d\d)T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/;

/** Clients also refuse a day that the calendar lacks, which `Date` moves into the next month. */
const isTimestamp: Test = (value) => {
  const day = typeof value === 'string' ? TIMESTAMP.exec(value)?.[1] : undefined;
  return day !== undefined && new Date(day).toJSON()?.startsWith(day) === true;
};

function oneOf(...allowed: readonly unknown[]): Test {
  return (value) => allowed.includes(value);
}

function arrayOf(test: Test): Test {
  return (value) => Array.isArray(value) && value.every(test);
}

/** Members that are not named pass, since later revisions add some. */
function objectWith(members: Record<string, Test>, required: readonly string[] = []): Test {
  return (value) =>
    isObject(value) &&
    Object.entries(members).every(([name, test]) =>
      value[name] === undefined ? !required.includes(name) : test(value[name]),
    );
}

const isIcon = objectWith(
  { src: isString, mimeType: isString, sizes: isStringArray, theme: oneOf('light', 'dark') },
  ['src'],
);

const isAnnotations = objectWith({
  title: isString,
  readOnlyHint: isBoolean,
  destructiveHint: isBoolean,
  idempotentHint: isBoolean,
  openWorldHint: isBoolean,
  audience: arrayOf(oneOf('user', 'assistant')),
  priority: isFraction,
  lastModified: isTimestamp,
});

const isLogger = objectWith({ debug: isFunction, info: isFunction, warn: isFunction, error: isFunction }, [
  'debug',
  'info',
  'warn',
  'error',
]);

const STRING: OptionType = [isString, 'a string'];
const BOOLEAN: OptionType = [isBoolean, 'true or false'];

/** An option's name means the same on a server, a tool, a resource and a prompt. */
const OPTION_TYPES: Record<string, OptionType> = {
  name: STRING,
  version: STRING,
  title: STRING,
  description: STRING,
  instructions: STRING,
  mimeType: STRING,
  size: [Number.isFinite, 'a number of bytes'],
  enabled: BOOLEAN,
  exposeErrors: BOOLEAN,
  lenientArguments: BOOLEAN,
  ignoreArguments: [isStringArray, "an array of names, such as ['traceId']"],
  replay: BOOLEAN,
  visible: [isFunction, 'a function'],
  confirm: [isFunction, 'a function that gives the question, as in ({ id }) => `Delete ${id}?`'],
  onCall: [isFunction, 'a function'],
  lifespan: [isFunction, 'a function, as in async function* () { yield value; }'],
  logger: [isLogger, 'a logger with debug, info, warn and error, such as pino()'],
  _meta: [isObject, 'an object'],
  icons: [arrayOf(isIcon), "an array such as [{ src: 'https://shop.example/icon.png', sizes: ['48x48'] }]"],
  annotations: [
    isAnnotations,
    "an object whose hints are booleans, whose audience lists 'user' and 'assistant', " +
      'whose priority is from 0 to 1 and whose lastModified is an ISO timestamp',
  ],
};
const OPTION_NAMES = Object.keys(OPTION_TYPES);

/**
 * Throws for an option of the wrong type. Clients refuse a whole list, or the handshake, over one
 * such value, and `enabled: 'false'` would leave a tool on.
 */
export function checkOptionTypes(owner: string, options: object): void {
  const mistake = findWrongType(options, OPTION_NAMES);
  if (mistake) throw new TypeError(`${owner}: ${mistake}.`);
}

/** Says which of the named members has the wrong type, if one has. */
export function findWrongType(members: object, names: readonly string[]): string | undefined {
  for (const name of names) {
    const value: unknown = Reflect.get(members, name);
    if (value === undefined) continue;
    const [test, expected] = OPTION_TYPES[name] as OptionType;
    if (test(value)) continue;
    const given = typeof value === 'object' && value !== null ? '' : `, but is ${quote(value)}`;
    return `${name} must be ${expected}${given}`;
  }
  return undefined;
}

// What jiti's Babel lacks of TypeScript's classes: decorators on fields, and `useDefineForClassFields: false`.
// New code stays on the line of its field, since stack traces rely on unchanged line numbers.
import type * as Babel from '@babel/core';
import type { NodePath, PluginObj, types } from '@babel/core';
import type { TsConfigJson } from 'get-tsconfig';

type Field = NodePath<types.ClassProperty>;

const NEEDS_EXPERIMENTAL =
  'Decorators run here only in their experimental form. If this is one, set "experimentalDecorators" in ' +
  'tsconfig.json. Otherwise compile the project with tsc, and serve its output.';

function keyOf({ types: t }: typeof Babel, { key, computed }: types.ClassProperty): types.Expression {
  return !computed && t.isIdentifier(key) ? t.stringLiteral(key.name) : t.cloneNode(key);
}

/** Calls a field's decorators from a static block, last first, as TypeScript's own output does. */
function applyDecorators(babel: typeof Babel, field: Field): void {
  const { node } = field;
  if (!node.decorators?.length) return;
  const decorators = babel.types.arrayExpression(node.decorators.map(({ expression }) => expression));
  const calls = babel.template.statement.ast`((decorators, target, key) => {
    const descriptor = decorators.reduceRight((last, decorate) => decorate(target, key, last) || last, undefined);
    if (descriptor) Object.defineProperty(target, key, descriptor);
  })(${decorators}, ${node.static ? 'this' : 'this.prototype'}, ${keyOf(babel, node)})`;
  node.decorators = null;
  field.insertBefore(babel.types.staticBlock([calls]));
}

/** Turns each field into an assignment in the constructor, which reaches setters and sees parameter properties. */
function assignFields(babel: typeof Babel, owner: NodePath<types.Class>, fields: Field[]): void {
  const { types: t, template } = babel;
  const calls: types.Statement[] = [];
  for (const field of fields) {
    const { node } = field;
    if (!node.value) {
      field.remove();
      continue;
    }
    const assignment = template.statement.ast`this[${keyOf(babel, node)}] = ${node.value}`;
    if (node.static) {
      field.replaceWith(t.staticBlock([assignment]));
      continue;
    }
    const name = t.privateName(owner.scope.generateUidIdentifier('assign'));
    field.replaceWith(t.classPrivateMethod('method', name, [], t.blockStatement([assignment])));
    calls.push(
      t.expressionStatement(t.callExpression(t.memberExpression(t.thisExpression(), t.cloneNode(name)), [])),
    );
  }
  if (calls.length === 0) return;

  const { body, superClass } = owner.node;
  const constructor = body.body.find((member) => t.isClassMethod(member, { kind: 'constructor' }));
  if (t.isClassMethod(constructor)) {
    const statements = constructor.body.body;
    const superCall = statements.findIndex(
      (each) =>
        t.isExpressionStatement(each) &&
        t.isCallExpression(each.expression) &&
        t.isSuper(each.expression.callee),
    );
    statements.splice(superCall + 1, 0, ...calls);
  } else {
    if (superClass) calls.unshift(template.statement.ast`super(...arguments)`);
    body.body.push(t.classMethod('constructor', t.identifier('constructor'), [], t.blockStatement(calls)));
  }
}

/** Gives the Babel plugin for these compiler options. */
export function classFields(options: TsConfigJson.CompilerOptions): (babel: typeof Babel) => PluginObj {
  const hasOldTarget = /^es(\d|201\d|202[01])$/i.test(options.target ?? '');
  const definesFields = options.useDefineForClassFields ?? !hasOldTarget;
  return (babel) => ({
    visitor: {
      // From here, it runs before jiti's own plugins see a class.
      Program(program) {
        program.traverse({
          Decorator({ node }) {
            if (options.experimentalDecorators) return;
            throw Object.assign(new Error(NEEDS_EXPERIMENTAL), { loc: node.loc?.start });
          },
          Class: {
            exit(owner) {
              const fields = owner
                .get('body')
                .get('body')
                .filter((member) => member.isClassProperty());
              for (const field of fields) applyDecorators(babel, field);
              if (!definesFields) assignFields(babel, owner, fields);
            },
          },
        });
      },
    },
  });
}

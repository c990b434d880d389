// The two parts of an ES module that TypeScript leaves as they are when it writes CommonJS.
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import ts from 'typescript';

export function findTopLevelAwait(node: ts.Node): ts.Node | undefined {
  if (ts.isAwaitExpression(node) || (ts.isForOfStatement(node) && node.awaitModifier)) return node;
  return ts.isFunctionLike(node) ? undefined : ts.forEachChild(node, findTopLevelAwait);
}

/** Puts an object with the file's place where `import.meta` is. */
export function replaceImportMeta(path: string): ts.TransformerFactory<ts.SourceFile> {
  const meta = { url: pathToFileURL(path).href, filename: path, dirname: dirname(path) };
  return (context) => {
    const { factory } = context;
    const visit = (node: ts.Node): ts.Node => {
      if (!ts.isMetaProperty(node) || node.keywordToken !== ts.SyntaxKind.ImportKeyword)
        return ts.visitEachChild(node, visit, context);
      return factory.createObjectLiteralExpression(
        Object.entries(meta).map(([name, text]) =>
          factory.createPropertyAssignment(name, factory.createStringLiteral(text)),
        ),
      );
    };
    return (file) => ts.visitEachChild(file, visit, context);
  };
}

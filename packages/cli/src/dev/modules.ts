import { Session } from 'node:inspector';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

/** Tells of each file of code that this process loads. Only V8 sees both those of jiti and those of Node's own loaders. */
export function onScriptLoaded(listener: (path: string) => void): void {
  const session = new Session();
  session.connect();
  session.on('Debugger.scriptParsed', ({ params: { url } }) => {
    if (url.startsWith('file:')) listener(fileURLToPath(url));
  });
  session.post('Debugger.enable');
  session.post('Debugger.setSkipAllPauses', { skip: true });
}

/** The JSON files that have been imported, which are no scripts. One that does not parse is named only by the failure. */
export function importedJson(failure = ''): string[] {
  const parsed = Object.keys(createRequire(import.meta.url).cache).filter((path) => path.endsWith('.json'));
  return [...parsed, ...(/(?<=^SyntaxError: ).+?\.json(?=: )/m.exec(failure) ?? [])];
}

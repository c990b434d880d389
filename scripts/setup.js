// Makes a clone ready for a command: `node scripts/setup.js [workspace folder...]`, or `--all`.
// It installs the library's own dependencies and those of the named workspaces, so that `npm start`
// does not wait for the large packages of the tests. Plain JavaScript, because nothing is installed yet.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync, statSync, symlinkSync } from 'node:fs';

const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));

/** Each workspace's folder, and the link to it that npm makes when it installs that workspace. */
const workspaces = Object.entries(packages)
  .filter(([, { link, resolved }]) => link && resolved)
  .map(([link, { resolved }]) => ({
    folder: resolved,
    name: link.replace('node_modules/', ''),
    isInstalled: existsSync(link),
  }));

const named = process.argv.slice(2);
// An install removes what it is not asked for, so it is asked for what is there too.
const wanted = workspaces.filter(
  ({ folder, isInstalled }) =>
    isInstalled || /^packages\/[^/]+$/.test(folder) || named.includes(folder) || named.includes('--all'),
);

/** @type {(path: string) => number} */
const modifiedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isCurrent = modifiedAt('node_modules/.package-lock.json') >= modifiedAt('package-lock.json');

if (!isCurrent || wanted.some(({ isInstalled }) => !isInstalled)) {
  // By name, since npm takes a folder to mean the workspaces inside it too.
  const scope = wanted.map(({ name }) => `--workspace=${name}`).join(' ');
  execSync(`npm ci --ignore-scripts --include=dev --include-workspace-root ${scope}`, { stdio: 'inherit' });
}
// The examples import the package by its name. They do not declare it, because npm follows a dependency
// on the root to every workspace, and would install them all.
if (!existsSync('node_modules/mcp-mount')) symlinkSync(process.cwd(), 'node_modules/mcp-mount', 'junction');

execSync('npm run --silent build', { stdio: 'inherit' });

// What route tools import as `#results`, to cut a reply as a page is cut.
export { JsonList } from './json-list.js';
export { hasResultPages } from './servers.js';
export { startOf } from './text-pages.js';

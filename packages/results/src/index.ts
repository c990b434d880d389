export { resultPages, type ResultPagesOptions } from './result-pages.js';

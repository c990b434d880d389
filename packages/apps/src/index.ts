// Loading this entry gives every tool the options `view` and `visibility`.
import './tool-options.js';

export { defineView, type View, type ViewOptions } from './view.js';

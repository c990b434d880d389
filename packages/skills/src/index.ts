export { skills, type SkillsOptions } from './skills.js';

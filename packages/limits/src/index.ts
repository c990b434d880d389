export { rateLimit, type RateLimitOptions } from './rate-limit.js';

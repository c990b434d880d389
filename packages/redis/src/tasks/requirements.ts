import type { Logger } from '#core';
import { isCluster, type Client } from '../target.js';

/** The commands that tasks and BullMQ run. Those on the first line take one argument, on the next two, and so on. */
const COMMANDS = [
  'del exists get hgetall hkeys hlen incr llen pttl scard smembers zcard zpopmin',
  'bzpopmin evalsha hdel hexists hget hmget lindex lpush pexpire rpoplpush rpush set srem zrem zscore',
  'hincrby hmset hset hsetnx lrange lrem xtrim zadd zrange zrangebyscore zrevrangebyscore',
  'xadd',
];

/** Takes the channel, and then pairs of a command and its number of arguments. Gives the forbidden commands. */
const FORBIDDEN = `
local forbidden = {}
if not redis.acl_check_cmd then return forbidden end
if not redis.acl_check_cmd('publish', ARGV[1], '') then table.insert(forbidden, 'publish') end
local args = { KEYS[1], KEYS[1], KEYS[1], KEYS[1] }
for i = 2, #ARGV, 2 do
  if not redis.acl_check_cmd(ARGV[i], unpack(args, 1, tonumber(ARGV[i + 1]))) then table.insert(forbidden, ARGV[i]) end
end
return forbidden`;

/** Rejects if the user may not run what tasks need. Redis before 7 cannot say, and then the first use is refused. */
export async function checkPermissions(client: Client, key: string, channel: string): Promise<void> {
  const args = COMMANDS.flatMap((names, index) => names.split(' ').flatMap((name) => [name, index + 1]));
  const forbidden = (await client.eval(FORBIDDEN, 1, key, channel, ...args)) as string[];
  if (forbidden.length === 0) return;
  throw new Error(`its user lacks the permissions ${forbidden.map((name) => `+${name}`).join(' ')}`);
}

/** Says nothing if the user may not run INFO. */
export async function warnOfEviction(client: Client, log: Logger): Promise<void> {
  const nodes = isCluster(client) ? client.nodes('master') : [client];
  const infos = await Promise.all(nodes.map((node) => node.info('memory').catch(() => '')));
  const policy = /^maxmemory_policy:(?!noeviction)(\S+)/m.exec(infos.join('\n'))?.[1];
  if (!policy) return;
  log.warn(
    { policy },
    `Redis has maxmemory-policy ${policy}, so it may evict tasks that were accepted. Set it to noeviction.`,
  );
}

import { isCluster, type Client } from './target.js';

/** Commands, by their number of arguments: those on the first line take one, on the next two, and so on. */
type Commands = readonly string[];

export const STORE_COMMANDS: Commands = ['del hgetall hlen pttl', 'hdel hget pexpire', 'hset'];
export const QUEUE_COMMANDS: Commands = [
  'exists get incr llen scard smembers zcard zpopmin',
  'evalsha hexists hmget lindex lpush rpoplpush rpush sadd set srem zrem zscore',
  'hincrby hmset hsetnx lrange lrem xtrim zadd zrange zrangebyscore zrevrangebyscore',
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

/** Rejects if the user may not run these commands. Redis before 7 cannot say, and then the first use is refused. */
export async function checkPermissions(
  client: Client,
  commands: Commands,
  key: string,
  channel: string,
): Promise<void> {
  const args = commands.flatMap((names, index) => names.split(' ').flatMap((name) => [name, index + 1]));
  const forbidden = (await client.eval(FORBIDDEN, 1, key, channel, ...args)) as string[];
  if (forbidden.length === 0) return;
  throw new Error(`its user lacks the permissions ${forbidden.map((name) => `+${name}`).join(' ')}`);
}

/** The policy by which Redis evicts keys, if it does. Gives `undefined` too if the user may not run INFO. */
export async function evictionPolicy(client: Client): Promise<string | undefined> {
  const nodes = isCluster(client) ? client.nodes('master') : [client];
  const infos = await Promise.all(nodes.map((node) => node.info('memory').catch(() => '')));
  const bounded = infos.filter((info) => /^maxmemory:[1-9]/m.test(info));
  return /^maxmemory_policy:(?!noeviction)(\S+)/m.exec(bounded.join('\n'))?.[1];
}

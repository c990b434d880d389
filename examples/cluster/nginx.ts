/** Plain round robin over the replicas. A request is sent again only if it never reached a handler. */
export function roundRobin(port: number, replicaPorts: readonly number[]): string {
  return `
upstream replicas {
${replicaPorts.map((each) => `  server 127.0.0.1:${each} max_fails=0;`).join('\n')}
}
server {
  listen 127.0.0.1:${port};
  proxy_set_header Host $host;
  proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
  location /mcp {
    proxy_pass http://replicas;
    proxy_next_upstream http_503 non_idempotent;
    error_page 502 = @unsent;
  }
  location @unsent {
    if ($upstream_bytes_sent !~ "(^| )0$") {
      return 502;
    }
    proxy_pass http://replicas;
    proxy_next_upstream error;
  }
}`;
}

/** A whole nginx.conf that runs in the foreground, without root, and writes only below its own folder. */
export function nginxConfig(httpBlock: string): string {
  const kinds = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  const tempPaths = kinds.map((kind) => `${kind}_temp_path ${kind};`).join(' ');
  return `daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http { access_log off; client_max_body_size 4m; ${tempPaths} ${httpBlock} }`;
}

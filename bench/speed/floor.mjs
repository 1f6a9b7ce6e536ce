// The least that a Node proxy can cost: node:http piped into an undici pool, reading nothing.
import { createServer } from 'node:http';
import { Pool } from 'undici';

const [port, upstream] = process.argv.slice(2);
const pool = new Pool(upstream);

createServer((request, response) => {
  const { host: _host, connection: _connection, ...headers } = request.headers;
  pool
    .stream({ path: request.url, method: request.method, headers, body: request }, (head) =>
      response.writeHead(head.statusCode, head.headers),
    )
    .catch(() => response.destroy());
}).listen(Number(port), '127.0.0.1');

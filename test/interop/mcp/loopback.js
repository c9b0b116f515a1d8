// Preloaded into a server that would listen on every address: it gets a free port on 127.0.0.1, and prints it.
const { Server } = require('node:net');

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, '127.0.0.1', () => console.log(`port ${this.address().port}`));
};

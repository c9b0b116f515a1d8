export { type McpHandler, mcpHandler } from './handler';
export type { McpCaller, McpHandlerOptions, McpRequest, McpServerOptions, ServeMcpOptions } from './options';
export { type McpServer, serveMcp } from './serve';

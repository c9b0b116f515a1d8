export { type McpHandler, mcpHandler } from './handler';
export type { McpCaller, McpHandlerOptions, McpRequest, McpServerOptions, ServeMcpOptions } from './options';
export { type McpTools, mcpTools, type McpToolsOptions, type RemoteTool } from './remote-tools';
export { type McpServer, serveMcp } from './serve';

export { type McpTools, mcpTools } from './client/mcp-tools';
export type { McpOAuthOptions, McpToolsOptions, RemoteTool } from './client/options';
export { type McpHandler, mcpHandler } from './server/handler';
export type { McpCaller, McpHandlerOptions, McpRequest, McpServerOptions, ServeMcpOptions } from './server/options';
export { type McpServer, serveMcp } from './server/serve';

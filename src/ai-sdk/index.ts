export { fromAiTools, type FromAiToolsOptions } from './from-ai-tools';
export { type AiTool, toAiTools, type ToAiToolsOptions } from './to-ai-tools';

export { NestInjector } from './injector';
export { ToolhandModule, type ToolhandModuleAsyncOptions, type ToolhandModuleOptions } from './module';

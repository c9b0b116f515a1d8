import { loadPeer } from '../core/peers';

export function nestCommon(): typeof import('@nestjs/common') {
  return loadPeer('@nestjs/common', 'toolhand/nest', () => require('@nestjs/common'));
}

export function nestCore(): typeof import('@nestjs/core') {
  return loadPeer('@nestjs/core', 'toolhand/nest', () => require('@nestjs/core'));
}

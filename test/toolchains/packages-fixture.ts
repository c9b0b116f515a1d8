import type { Files } from '../compiler/files';

/** Tools whose types come from the real packages. Each module exports `Tools`, whose methods give back what they got. */
export const sources: Files = {
  'package.json': {},
  'tsconfig.json': { extends: 'toolhand/tsconfig.base.json' },

  'schema.prisma': `
    generator client {
      provider     = "prisma-client"
      output       = "./generated"
      moduleFormat = "cjs"
    }
    datasource db {
      provider = "postgresql"
    }
    model User {
      id    Int    @id @default(autoincrement())
      email String @unique
      posts Post[]
    }
    model Post {
      id       Int      @id @default(autoincrement())
      title    String
      price    Decimal
      views    BigInt   @default(0)
      meta     Json?
      tags     String[]
      at       DateTime @default(now())
      author   User     @relation(fields: [authorId], references: [id])
      authorId Int
    }`,
  'prisma.ts': `
    import { Tool } from 'toolhand';
    import type { Post, Prisma } from './generated/client';

    export class Tools {
      @Tool() create(data: Prisma.PostUncheckedCreateInput) { return data; }
      @Tool() nested(data: Prisma.PostCreateInput) { return data; }
      @Tool() find(where: Prisma.PostWhereInput) { return where; }
      @Tool() update(data: Prisma.PostUpdateInput) { return data; }
      @Tool() row(post: Pick<Post, 'price' | 'meta' | 'at'>) { return [post.price.plus(1), post.meta, post.at.getUTCFullYear()]; }
    }`,

  'drizzle.ts': `
    import { integer, jsonb, pgEnum, pgTable, serial, text, timestamp, varchar } from 'drizzle-orm/pg-core';
    import { createInsertSchema } from 'drizzle-zod';
    import { Tool } from 'toolhand';
    import type { z } from 'zod';

    const role = pgEnum('role', ['admin', 'member']);
    const users = pgTable('users', {
      id: serial().primaryKey(),
      name: varchar({ length: 5 }).notNull(),
      role: role().default('member').notNull(),
      age: integer(),
      bio: text(),
      settings: jsonb(),
      since: timestamp(),
    });
    export const NewUser = createInsertSchema(users);

    export class Tools {
      @Tool() insert(user: typeof users.$inferInsert) { return [user.name, user.since?.getUTCFullYear()]; }
      @Tool() checked(user: z.infer<typeof NewUser>) { return [user.name, user.since?.getUTCFullYear()]; }
      @Tool() patch(user: Partial<Omit<z.infer<typeof NewUser>, 'id'>>) { return user; }
    }`,

  'openapi.json': {
    openapi: '3.0.3',
    info: { title: 'Pets', version: '1' },
    paths: {},
    components: {
      schemas: {
        Pet: {
          type: 'object',
          required: ['name'],
          properties: {
            id: { type: 'integer', format: 'int64' },
            name: { type: 'string', description: 'What it answers to', example: 'Rex' },
            status: { type: 'string', enum: ['available', 'sold'], default: 'available' },
            owner: { type: 'string', format: 'email', description: 'Who to call' },
          },
        },
      },
    },
  },
  'openapi.ts': `
    import { Tool } from 'toolhand';
    import type { components } from './api';

    export class Tools {
      @Tool() add(pet: components['schemas']['Pet']) { return pet; }
    }`,

  'nest.ts': `
    import { IntersectionType, OmitType, PartialType, PickType } from '@nestjs/mapped-types';
    import * as swagger from '@nestjs/swagger';
    import { IsIn, MinLength } from 'class-validator';
    import { Tool } from 'toolhand';

    class NewPost {
      @swagger.ApiProperty({ description: 'Shown in lists', maxLength: 5 }) @MinLength(2) title!: string;
      @IsIn(['draft', 'live']) status?: string = 'draft';
      views: number = 0;
    }
    class Paging { page: number = 1; }
    class Patch extends PartialType(NewPost) {}
    class SwaggerPatch extends swagger.PartialType(NewPost) {}
    class Mixed extends IntersectionType(OmitType(Patch, ['title']), Paging) { own: number = 2; }
    class Picked extends PickType(NewPost, ['status']) {}

    export class Tools {
      @Tool() create(post: NewPost) { return post; }
      @Tool() patch(post: Patch) { return post; }
      @Tool() swaggerPatch(post: SwaggerPatch) { return post; }
      @Tool() mixed(post: Mixed) { return post; }
      @Tool() picked(post: Picked) { return post; }
    }`,

  'libraries.ts': `
    import { type } from 'arktype';
    import { Tool } from 'toolhand';
    import Type, { type Static } from 'typebox';

    export const Ark = type({
      email: type('string.email').describe('Who to tell'),
      cents: 'number.integer >= 1 = 100',
      code: type('string').narrow((code) => code !== 'x').pipe((code) => code.length),
      'at?': 'Date',
    });
    const Mails = type('string.email[]');
    const Box = Type.Object({ email: Type.String({ format: 'email' }), cents: Type.Integer({ minimum: 1, default: 100 }) });

    export class Tools {
      @Tool() ark(input: typeof Ark.infer) { return [input.cents, input.code, input.at?.getUTCFullYear()]; }
      @Tool() arkPatch(input: Partial<typeof Ark.infer>) { return input; }
      @Tool() arkPick(input: Pick<(typeof Ark)['infer'], 'cents'>) { return input; }
      @Tool() arkItem(to: (typeof Mails.infer)[number]) { return [to]; }
      @Tool() box(input: Static<typeof Box>) { return input; }
      @Tool() boxPatch(input: Partial<Static<typeof Box>>) { return input; }
    }`,

  'values.ts': `
    import type { Endpoints } from '@octokit/types';
    import type Big from 'big.js';
    import type BigNumber from 'bignumber.js';
    import dayjs, { type Dayjs } from 'dayjs';
    import { Tool } from 'toolhand';

    /** @decodeWith toDay */
    type Day = Dayjs;
    export const toDay = (date: Date) => dayjs(date);

    export class Tools {
      @Tool() sum(big: Big, number: BigNumber, day: Day) { return [big.plus(1), number.plus(1), day.year()]; }
      @Tool() issue(input: Endpoints['POST /repos/{owner}/{repo}/issues']['parameters']) { return input; }
    }`,

  'main.ts': `
    import { toolsOf } from 'toolhand';

    const [file, calls] = process.argv.slice(2);
    const tools = toolsOf(new (require('./' + file).Tools)());
    const invoke = ([name, args]: [string, object]) => tools.find((tool) => tool.name === name)!.invoke(JSON.stringify(args));
    const schemas = Object.fromEntries(tools.map(({ name, parameters }) => [name, parameters]));
    Promise.all(JSON.parse(calls!).map(invoke)).then((outputs) => console.log(JSON.stringify({ schemas, outputs })));`,
};

import { Transform } from 'class-transformer';
import { IsEmail, MinLength } from 'class-validator';
import { Agent, BaseAgent, Injectable, type Integer, Runner, Tool, ToolError, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import { main, modelOr, promptsOr, show } from './support/demo';

@Toolset({ lifetime: 'singleton' }) // The records are a table that all users share.
abstract class CrudTools<Row extends object> {
  private readonly rows = new Map<number, Row>();
  private lastId = 0;

  /** Create a record, and get its id. */
  @Tool()
  create(row: Row): { id: number } {
    this.rows.set(++this.lastId, row);
    return { id: this.lastId };
  }

  /** Read a record. */
  @Tool({ readOnly: true })
  read(id: Integer): Row {
    const row = this.rows.get(id);
    if (!row) throw new ToolError(`There is no record ${id}.`);
    return row;
  }

  /** Change some fields of a record. */
  @Tool()
  update(id: Integer, changes: Partial<Row>): Row {
    return Object.assign(this.read(id), changes);
  }

  /** Delete a record. */
  @Tool()
  remove(id: Integer): void {
    this.read(id);
    this.rows.delete(id);
  }
}

class Contact {
  @MinLength(2)
  name!: string;

  @IsEmail()
  @Transform(({ value }) => String(value).toLowerCase())
  email!: string;
}

@Injectable()
class Mailer {
  readonly welcomed: string[] = [];
}

@Toolset({ prefix: 'contacts_' })
export class ContactTools extends CrudTools<Contact> {
  constructor(private readonly mailer: Mailer) {
    super();
  }

  /** Create a contact and send a welcome message. */
  override create(contact: Contact): { id: number; welcomed: string[] } {
    this.mailer.welcomed.push(contact.email);
    return { ...super.create(contact), welcomed: this.mailer.welcomed };
  }
}

/** Keeps the address book. */
@Agent({ toolsets: [ContactTools], instructions: 'You keep an address book. Answer briefly.' })
export class Secretary extends BaseAgent {}

main(module, async () => {
  const model = modelOr([
    call('contacts_create', { name: 'Sales', email: 'sales at example.com' }),
    call('contacts_create', { name: 'Sales', email: 'Sales@Example.com' }),
    call('contacts_update', { id: 1, changes: { name: 'Sales desk' } }),
    'Saved and renamed.',
  ]);
  await using runner = new Runner({ model });
  for (const prompt of promptsOr('Add the contact Sales (sales at example.com), then rename it to Sales desk.')) {
    await show(runner.stream(Secretary, prompt));
  }
});

// The part of a NestJS app that the recipe in the docs takes as given.
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { Injectable, Module, type OnModuleDestroy } from '@nestjs/common';

@Injectable()
export class BooksService implements OnModuleDestroy {
  #isOpen = true;

  async search(query: string): Promise<string> {
    if (query === 'slow') {
      const closing = once(process, 'SIGTERM');
      console.log('Searching');
      await closing;
      // Time for Nest to destroy this service, if nothing held it back.
      await delay(100);
    }
    return this.#isOpen ? `Found ${query}.` : 'The database is closed.';
  }

  onModuleDestroy(): void {
    this.#isOpen = false;
  }
}

@Module({ providers: [BooksService], exports: [BooksService] })
export class BooksModule {}

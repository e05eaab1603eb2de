// Runs against the database that PGHOST, PGPORT, PGUSER and PGDATABASE name.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { gte, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { notes, orders } from "./schema.js";

// It exits with 0 after a failure too, so only its words tell.
const push = () => execSync("npx --no drizzle-kit push --verbose", { encoding: "utf8" });
assert.match(push(), /Changes applied/);
assert.match(push(), /No changes detected/);

const db = drizzle({ connection: {} });
const [order] = await db.insert(orders).values({ item: "book" }).returning();
assert.ok(order.id > 2n ** 60n);
const recent = await db.select().from(orders).where(gte(orders.id, sql`snowflake_min(now() - interval '1 hour')`));
assert.deepEqual(recent, [order]);

const [note] = await db.insert(notes).values({ body: "exact" }).returning();
assert.ok(Number.isSafeInteger(note.id) && note.id > 2 ** 40);

await db.$client.end();
console.log("Drizzle: ok");

// Selects Prisma's engine in WebAssembly, which comes with the package, so that nothing else is
// downloaded. An application needs none of this file.

import { PrismaPg } from "@prisma/adapter-pg";
import pg from "pg";
import { defineConfig } from "prisma/config";

// That engine reads the catalog through the adapter, which knows neither "char" nor name.
const AS_TEXT = new Map([[18, 25], [19, 25], [1002, 1009], [1003, 1009]]);

class CatalogPool extends pg.Pool {
  async query(...parameters) {
    const result = await super.query(...parameters);
    for (const field of result.fields ?? []) {
      field.dataTypeID = AS_TEXT.get(field.dataTypeID) ?? field.dataTypeID;
    }
    return result;
  }
}

export default defineConfig({
  experimental: { adapter: true },
  engine: "js",
  adapter: async () => new PrismaPg(new CatalogPool({ allowExitOnIdle: true })),
  schema: "schema.prisma",
});

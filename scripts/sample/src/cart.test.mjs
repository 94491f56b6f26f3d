import assert from "node:assert/strict";
import { test } from "node:test";
import { total } from "./cart.mjs";

await test("an empty cart costs nothing", () => assert.equal(total([]), 0));

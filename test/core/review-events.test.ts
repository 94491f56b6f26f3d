import { expect, test, vi } from "vitest";
import { createReviewFixture } from "../support/review";

test("a review fires onDidChange once for a change, and not when it reloads the index that it wrote", async () => {
  const { review, runEdit } = createReviewFixture({ "a.txt": "old\n" });
  const listener = vi.fn();
  review.onDidChange(listener);
  await runEdit("a.txt", "new\n");
  expect(listener).toHaveBeenCalledTimes(1);
  review.reload();
  expect(listener).toHaveBeenCalledTimes(1);
});

// A second Pillion process that makes one tool call, or undoes a review. With `kill`, it dies before it records the call.
import { spawnSync } from "node:child_process";
import { createGitRunner } from "../../src/core/process/git-runner";
import { createReviewServices } from "../../src/core/review/review-services";

async function runJob({ root, data, storage, id, script, editedPath, kill }) {
  const { tracker, reviews } = createReviewServices({
    getRoots: () => [root],
    dataDirectory: data,
    storageDirectory: storage,
    git: createGitRunner(process.env, new AbortController().signal),
    saveBuffers: async () => {},
    warn: () => {},
  });
  const review = reviews.getReview(id);
  if (!script) {
    return review.undo(review.files.map(({ path }) => path));
  }
  const action = editedPath ? { kind: "edit", paths: [editedPath] } : { kind: "command", command: script };
  // As a user would, it rejects a command that is announced to have no snapshot.
  if ((await tracker.getUndoWarnings(action)).some((warning) => warning.startsWith("What commands change"))) {
    return { isRejected: true };
  }
  const finish = await tracker.beginToolCall(review, action);
  spawnSync("sh", ["-c", `ulimit -S -f unlimited; ${script}`]);
  if (kill) {
    process.kill(process.pid, "SIGKILL");
  }
  await finish();
  await tracker.waitUntilIdle();
  return { isRejected: false };
}

// Without a listener of its own, the lock library would end the process when a write passes the file size limit.
process.on("SIGXFSZ", () => {});
void runJob(JSON.parse(process.argv[2]))
  .catch((error) => ({ error: `${error.message} ${error.detail}` }))
  .then((result) => console.log(JSON.stringify(result)));

import { existsSync, mkdirSync, readdirSync, watch, type FSWatcher } from "node:fs";
import { Emitter } from "../base/emitter";
import { getErrorMessage } from "../base/errors";
import { PRIVATE_DIRECTORY_OPTIONS } from "../storage/data-directory";
import { Review, type ReviewOptions } from "./review";
import { ReviewStore } from "./review-store";

/** Loads and caches the reviews of one workspace, including those that other processes created. */
export class ReviewRegistry {
  readonly #reviews = new Map<string, Review>();
  readonly #changeEmitter = new Emitter<Review>();
  readonly onDidChange = this.#changeEmitter.event;
  #watcher: FSWatcher | undefined;

  constructor(
    private readonly directory: string,
    private readonly options: ReviewOptions,
    private readonly warn: (message: string) => void,
  ) {}

  /** Returns the review `id`, which is empty if it has not been stored. */
  getReview(id: string): Review {
    const existingReview = this.#reviews.get(id);
    if (existingReview) {
      return existingReview;
    }
    const review = new Review(id, new ReviewStore(this.directory, id, this.warn), this.options);
    review.onDidChange(() => this.#changeEmitter.fire(review));
    this.#reviews.set(id, review);
    return review;
  }

  /** Returns the loaded reviews that have pending changes. */
  listPending(): Review[] {
    return [...this.#reviews.values()].filter((review) => review.files.length);
  }

  /** Returns the loaded reviews that have pending changes, or shelved changes. */
  listActive(): Review[] {
    return [...this.#reviews.values()].filter((review) => review.trackedPaths.length);
  }

  /** Loads every stored review. */
  loadAll(): Review[] {
    for (const fileName of existsSync(this.directory) ? readdirSync(this.directory) : []) {
      this.#loadIndexFile(fileName);
    }
    return [...this.#reviews.values()];
  }

  /** Loads all reviews, and reloads each one when another process writes it. */
  startWatching(): void {
    mkdirSync(this.directory, PRIVATE_DIRECTORY_OPTIONS);
    this.#watcher = watch(this.directory, (_, fileName) => this.#loadIndexFile(fileName ?? "")).on("error", (error) =>
      this.warn(getErrorMessage(error)),
    );
    this.loadAll();
  }

  close(): void {
    this.#watcher?.close();
  }

  #loadIndexFile(fileName: string): void {
    const id = /^([\w-]+)\.json$/.exec(fileName)?.[1];
    if (!id) {
      return;
    }
    try {
      const existingReview = this.#reviews.get(id);
      if (existingReview) {
        existingReview.reload();
      } else {
        this.#changeEmitter.fire(this.getReview(id));
      }
    } catch (error) {
      this.warn(getErrorMessage(error));
    }
  }
}

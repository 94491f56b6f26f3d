/** The target of a review command: a whole review, one of its files, or one hunk. */
export interface ReviewTarget {
  reviewId: string;
  path?: string;
  hunkId?: string;
}

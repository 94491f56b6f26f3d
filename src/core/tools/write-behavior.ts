/** The differences between the generations' edit and patch tools that affect the bytes written. */
export interface WriteBehavior {
  /**
   * `file`: one CRLF anywhere in the file converts `oldString` and `newString` to CRLF.
   * `match`: `newString` takes the endings of the matched text, and strings that differ only in CR apply verbatim.
   */
  lineEndingSource: "file" | "match";
  /** With `replaceAll`, `newString` is a replacement pattern of `String.prototype.replaceAll`. */
  expandsDollarPatterns: boolean;
  createsFileOnEmptyOldString: boolean;
  /** The patch parser removes one CR from the end of each line. */
  stripsPatchCarriageReturn: boolean;
  /** An `Update File` section needs a hunk, even if it only moves the file. */
  requiresPatchHunk: boolean;
}

export const OPENCODE_1_WRITE_BEHAVIOR: WriteBehavior = {
  lineEndingSource: "file",
  expandsDollarPatterns: true,
  createsFileOnEmptyOldString: true,
  stripsPatchCarriageReturn: false,
  requiresPatchHunk: false,
};

export const OPENCODE_2_WRITE_BEHAVIOR: WriteBehavior = {
  lineEndingSource: "match",
  expandsDollarPatterns: false,
  createsFileOnEmptyOldString: false,
  stripsPatchCarriageReturn: true,
  requiresPatchHunk: true,
};

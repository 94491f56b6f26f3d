/** Returns a `PolicyContext` with the default settings and no sandbox. */
export function createPolicyContext(overrides = {}) {
  const defaults = { level: "ask", isPlanning: false, rules: [], allowReadOnlyCommands: true, hasSnapshots: true };
  return { ...defaults, sandboxProblem: "No sandbox.", ...overrides };
}

/** Maps a `PolicyDecision` to "allow", "ask" or "deny". */
export function getDecisionEffect(decision) {
  return decision.type;
}

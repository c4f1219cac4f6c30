// Package plan decides which plan an edit of an Instance schedules, and how a run advances.
// It is pure: it has no client and no clock.
//
// Invariants of Schedule:
//   - An edit that changes the version or a declared parameter starts a run or is refused.
//   - A scheduled run is only ever replaced by a new run of the same plan.
//   - What an edit omits is kept: the scheduled run, its approvals and immutable values.
//   - It is idempotent. Given its own answer as the edit, it answers the same again.
//   - A refusal says what to do next, and never quotes a parameter's value.
package plan

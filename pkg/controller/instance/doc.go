// Package instance runs the plans that admission schedules, keeps what they applied as
// it was applied, and tears it down again.
//
// Each sync is a pass over one Instance. A pass acts first and writes status last, so
// all that it does must be safe to do again. Where it is not, the pass saves status first.
//
// Invariants:
//   - Nothing runs for a spec that admission has not signed.
//   - Objects are written, and read outside the inventory, as the Instance's identity.
//     The controller's own rights watch, keep the books, and delete what the inventory names by UID.
//   - A run's render is in the record before its first apply.
//   - A Job, or an object without an owner reference, is in the stored inventory before it is created.
//   - A run ends by blanking spec.planExecution, and only then shows as ended in status.
//   - Waiting is driven by watches. Timers serve only timeouts, schedules and backoff.
package instance

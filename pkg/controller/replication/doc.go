// Package replication copies Instances from the clusters that ReplicationSources name.
//
// An Instance and its copies form a line (plan.Line). Within a line, the declared content with
// the latest mutation timestamp wins, and on a tie the one with the greater hash.
//
// Invariants:
//   - It only reads from a source, and each source has its own connection and workers.
//   - Every write to an Instance passes admission, as the replication identity.
//   - An Instance is overwritten only by its own line, or by one that took that line's place at a source.
//   - An Instance is deleted only on evidence that its line was deleted at the source. Absence is no evidence.
//   - A line that was deleted here is not copied again, unless it cannot have come round a cycle.
//   - Labels and annotations have no timestamps. They flow away from the original, which
//     accepts a copy's change only to a value that it has not changed itself.
package replication

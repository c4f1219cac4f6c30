// Package render turns an OperatorVersion's templates and an Instance's
// parameters into the objects of a plan. It never talks to a cluster.
//
// Invariants:
//   - A plan is rendered whole or not at all, and a fault names its own step.
//   - A template sees what it saw under KUDO 0.19, and its objects get the same
//     labels, annotations and dependencies hash, so a takeover restarts no pod.
//   - Nothing that one template does is visible to another, except through `once`.
//   - Time and memory are bounded for the render as a whole.
//   - Errors say where a fault is, and never quote a parameter's or a `once` value.
package render

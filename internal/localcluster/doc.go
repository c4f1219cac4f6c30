// Package localcluster runs a real Kubernetes control plane on loopback, without root or containers,
// for the demo, the tests and the benchmark.
//
// Invariants:
//   - A cluster keeps its files in one folder and shares no port, so several can run at once.
//   - On Linux, no program outlives the process that started it.
//   - A program appears in the cache only once it is complete and, if downloaded, verified.
package localcluster

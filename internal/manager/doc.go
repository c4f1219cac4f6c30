// Package manager assembles the controller's process: its clients, webhook, leader
// election, controllers and health endpoints.
//
// It runs in one of three modes. In a cluster, the manifest has provided everything. A
// local run with a webhook provides the same for itself, and then acts under the same
// identities. A local run without one serves one namespace with the kubeconfig's rights.
//
// Invariants:
//   - Every replica serves admission. Only the leader runs controllers, or watches more
//     than admission needs.
//   - Losing the lease cancels every write at once and ends the process.
//   - An orderly stop goes in this order: syncs finish, the lease is released, the
//     webhook is withdrawn, and its server closes.
//   - A local run never starts beside another controller that it can see.
package manager

// Package simulator stands in for nodes, storage and load balancers in a cluster that has none,
// for the demo and the tests. It is no part of the controller, and it runs no container.
//
// In a namespace that has Label, pods become ready, the pods of Jobs succeed, deleted pods go,
// claims bind and load balancers get an address. The real kube-controller-manager derives
// the status of workloads from that.
package simulator

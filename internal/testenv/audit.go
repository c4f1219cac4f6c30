package testenv

import (
	"slices"
	"testing"
	"time"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/must"
)

// Filter selects requests from the audit log. A field with its zero value matches any request.
type Filter struct {
	// User is who authenticated, such as ControllerUser, and As whom they impersonated.
	User, As string
	// Resource is a plural, with the subresource after a slash: "instances/status".
	// Server-side apply has the verb "patch", and the code 201 if it created the object.
	Verb, Resource, Namespace, Name string
	Code                            int
	Since                           time.Time
	// Writes leaves out whatever cannot change a stored object.
	Writes bool
}

// Requests returns the requests so far that match the filter, oldest first.
func (e *Env) Requests(t testing.TB, f Filter) []localcluster.Request {
	t.Helper()
	requests, err := e.Cluster.Requests(t.Context())
	must.Succeed(t, err)
	return slices.DeleteFunc(requests, func(r localcluster.Request) bool {
		return differs(f.User, r.User) || differs(f.As, r.As) || differs(f.Verb, r.Verb) || differs(f.Resource, r.Resource) ||
			differs(f.Namespace, r.Namespace) || differs(f.Name, r.Name) || differs(f.Code, r.Code) ||
			r.Received.Before(f.Since) || f.Writes && !r.IsWrite()
	})
}

// Requests returns the controller's requests in this namespace that match the filter.
func (ns *Namespace) Requests(f Filter) []localcluster.Request {
	ns.t.Helper()
	f.User, f.Namespace = ControllerUser, ns.Name
	return ns.env.Requests(ns.t, f)
}

func differs[T comparable](want, got T) bool {
	var unset T
	return want != unset && want != got
}

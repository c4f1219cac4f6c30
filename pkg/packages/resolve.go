package packages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const (
	// MaxDependencies is how many packages one package may need, directly or not.
	MaxDependencies = 256
	// MaxDependencyBytes is what their files may add up to, counted at each reference.
	// Without it, archives inside an archive would multiply the limit on each.
	MaxDependencyBytes = 2 * MaxUnpackedBytes
)

// Resolved is a package together with everything it needs.
type Resolved struct {
	*Package
	// Dependencies are all transitive dependencies, each after those that it needs.
	Dependencies []*Package
}

// Request asks for a package. A blank version matches any.
type Request struct {
	// Package is a path, a URL or a name.
	Package         string
	AppVersion      string
	OperatorVersion string
}

// Finder looks a package up for the package from, which is nil when a person asks.
// Resolve edits what a Finder returns, so it must not be shared.
type Finder func(ctx context.Context, want Request, from *Package) (*Package, error)

// ErrSkip is a Finder's answer for a dependency that Resolve is to leave as it is written.
var ErrSkip = errors.New("dependency skipped")

// Resolve finds the packages that root's KudoOperator tasks name, recursively, and
// rewrites each such task to the name and versions of what it found. An error is an
// *InvalidError that points at the task.
func Resolve(ctx context.Context, root *Package, find Finder) (*Resolved, error) {
	w := walk{find: find, done: map[string]*Package{}}
	if err := w.visit(ctx, root); err != nil {
		return nil, err
	}
	return &Resolved{Package: root, Dependencies: w.order[:len(w.order)-1]}, nil
}

// walk is a depth-first search over packages, keyed by OperatorVersion name.
type walk struct {
	find  Finder
	path  []string
	done  map[string]*Package
	order []*Package
	bytes int
}

func (w *walk) visit(ctx context.Context, p *Package) error {
	w.path = append(w.path, p.Version.Name)
	for i := range p.Version.Spec.Tasks {
		task := &p.Version.Spec.Tasks[i]
		if task.Kind != kudo.KudoOperatorTask || task.Spec.Package == "" {
			continue
		}
		if err := w.follow(ctx, &task.Spec.KudoOperatorTaskSpec, p); err != nil {
			return &InvalidError{Origin: p.Origin, Findings: []Finding{{
				Severity: Error,
				File:     OperatorFile,
				Line:     p.task(i).Key("spec").Key("package").Line,
				Message:  fmt.Sprintf("task %q: %v", task.Name, err),
			}}}
		}
	}
	w.path = w.path[:len(w.path)-1]
	w.done[p.Version.Name] = p
	w.order = append(w.order, p)
	return nil
}

func (w *walk) follow(ctx context.Context, task *kudo.KudoOperatorTaskSpec, from *Package) error {
	child, err := w.find(ctx, Request{Package: task.Package, AppVersion: task.AppVersion, OperatorVersion: task.OperatorVersion}, from)
	if errors.Is(err, ErrSkip) {
		return nil
	}
	if err != nil {
		return err
	}
	if w.bytes += child.size; w.bytes > MaxDependencyBytes {
		return fmt.Errorf("the dependencies add up to more than the limit of %d MiB", MaxDependencyBytes>>20)
	}
	name := child.Version.Name
	task.Package, task.AppVersion, task.OperatorVersion = child.Operator.Name, child.Version.Spec.AppVersion, child.Version.Spec.Version
	if start := slices.Index(w.path, name); start >= 0 {
		return fmt.Errorf("cyclic package dependency: %s -> %s", strings.Join(w.path[start:], " -> "), name)
	}
	if known := w.done[name]; known != nil {
		if !sameContent(known, child) {
			return fmt.Errorf("%s and %s are both %s but differ; raise the version of one", known.Origin, child.Origin, name)
		}
		return nil
	}
	if len(w.done)+len(w.path) > MaxDependencies {
		return fmt.Errorf("the package has more than the limit of %d dependencies", MaxDependencies)
	}
	return w.visit(ctx, child)
}

// sameContent compares two packages apart from their references, which only one has had rewritten.
func sameContent(a, b *Package) bool {
	unlinked := func(p *Package) *kudo.OperatorVersionSpec {
		spec := p.Version.Spec.DeepCopy()
		for i := range spec.Tasks {
			task := &spec.Tasks[i].Spec
			task.Package, task.AppVersion, task.OperatorVersion = "", "", ""
		}
		return spec
	}
	return equality.Semantic.DeepEqual(unlinked(a), unlinked(b))
}

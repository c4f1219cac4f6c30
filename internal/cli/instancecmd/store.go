package instancecmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/cli/cluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/packages"
)

const undoTimeout = 30 * time.Second

// store puts packages into a namespace as Operators and OperatorVersions, and can take them out again.
type store struct {
	*cluster.Session
	missing []missingPackage
	// results say what was done, and are printed once all of it stands.
	results []string
	undos   []func(context.Context) error
}

// missingPackage is one whose content the cluster does not have.
type missingPackage struct {
	*packages.Package
	// outdated is the unused version of the same name that has to make way, if any.
	outdated *kudo.OperatorVersion
}

// openStore works out what has to be written. It refuses to replace a version that is in use.
func openStore(ctx context.Context, s *cluster.Session, all []*packages.Package) (*store, error) {
	st := &store{Session: s}
	for _, p := range all {
		stored, err := s.Kudo.KudoV1beta1().OperatorVersions(s.Namespace).Get(ctx, p.Version.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			st.missing = append(st.missing, missingPackage{Package: p})
		case err != nil:
			return nil, err
		case sameContent(stored, p.Version):
			st.report("operatorversion", p.Version.Name, "unchanged")
		default:
			if err := checkUnused(ctx, s, stored); err != nil {
				return nil, err
			}
			st.missing = append(st.missing, missingPackage{Package: p, outdated: stored})
		}
	}
	return st, nil
}

func sameContent(a, b *kudo.OperatorVersion) bool {
	return catalog.ContentDigest(&a.Spec) == catalog.ContentDigest(&b.Spec)
}

func (st *store) report(kind, name, outcome string) {
	st.results = append(st.results, fmt.Sprintf("%s %s/%s %s", kind, st.Namespace, name, outcome))
}

func (st *store) printResults(suffix string) {
	for _, result := range st.results {
		st.Printf("%s%s", result, suffix)
	}
}

// write stores what is missing, dependencies first.
func (st *store) write(ctx context.Context, dryRun bool) error {
	for _, p := range st.missing {
		if err := st.writeOperator(ctx, p.Operator, dryRun); err != nil {
			return fmt.Errorf("storing Operator %s: %w", p.Operator.Name, err)
		}
		if err := st.writeVersion(ctx, p, dryRun); err != nil {
			return fmt.Errorf("storing OperatorVersion %s: %w", p.Version.Name, st.Refused("", err))
		}
	}
	return nil
}

func (st *store) writeOperator(ctx context.Context, operator *kudo.Operator, dryRun bool) error {
	client := st.Kudo.KudoV1beta1().Operators(st.Namespace)
	created, err := client.Create(ctx, operator, metav1.CreateOptions{DryRun: cluster.DryRun(dryRun)})
	if apierrors.IsAlreadyExists(err) {
		return nil // All versions share it, so it stays as the first one described it.
	}
	if err != nil {
		return err
	}
	st.report("operator", operator.Name, "created")
	if !dryRun {
		st.undos = append(st.undos, func(ctx context.Context) error {
			return client.Delete(ctx, created.Name, *metav1.NewPreconditionDeleteOptions(string(created.UID)))
		})
	}
	return nil
}

func (st *store) writeVersion(ctx context.Context, p missingPackage, dryRun bool) error {
	client := st.Kudo.KudoV1beta1().OperatorVersions(st.Namespace)
	outcome := "created"
	if p.outdated != nil {
		outcome = "replaced"
		if err := st.makeWay(ctx, p, dryRun); err != nil {
			return err
		}
		if dryRun {
			st.report("operatorversion", p.Version.Name, outcome)
			return nil
		}
	}
	created, err := client.Create(ctx, p.Version, metav1.CreateOptions{DryRun: cluster.DryRun(dryRun)})
	if apierrors.IsAlreadyExists(err) {
		// Installs that run side by side race to store the same package.
		if stored, getErr := client.Get(ctx, p.Version.Name, metav1.GetOptions{}); getErr == nil && sameContent(stored, p.Version) {
			st.report("operatorversion", p.Version.Name, "unchanged")
			return nil
		}
	}
	if err != nil {
		return err
	}
	st.report("operatorversion", p.Version.Name, outcome)
	if !dryRun {
		st.undos = append(st.undos, func(ctx context.Context) error {
			if users, err := usersOf(ctx, st.Session, created, st.Namespace); err != nil || len(users) > 0 {
				return errors.Join(err, fmt.Errorf("OperatorVersion %s stays, since it may be in use by now", created.Name))
			}
			return client.Delete(ctx, created.Name, *metav1.NewPreconditionDeleteOptions(string(created.UID)))
		})
	}
	return nil
}

// makeWay deletes the outdated version, once the server has shown that it would take the new one.
func (st *store) makeWay(ctx context.Context, p missingPackage, dryRun bool) error {
	client := st.Kudo.KudoV1beta1().OperatorVersions(st.Namespace)
	// The name is checked last, after the caller's rights, admission and the schema.
	if _, err := client.Create(ctx, p.Version, metav1.CreateOptions{DryRun: cluster.DryRun(true)}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	options := metav1.NewPreconditionDeleteOptions(string(p.outdated.UID))
	options.DryRun = cluster.DryRun(dryRun)
	if err := client.Delete(ctx, p.outdated.Name, *options); err != nil || dryRun {
		return err
	}
	st.undos = append(st.undos, func(ctx context.Context) error {
		restored := p.outdated.DeepCopy()
		restored.UID, restored.ResourceVersion = "", ""
		_, err := client.Create(ctx, restored, metav1.CreateOptions{})
		return err
	})
	return nil
}

// abandon takes back the writes, newest first, and returns the error that made it necessary.
// It stops at the first that it cannot take back, since that one needs those before it.
func (st *store) abandon(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	for _, undo := range slices.Backward(st.undos) {
		if err := undo(ctx); err != nil {
			st.printResults("")
			st.Env.Warnf("not all of this could be taken back: %v", err)
			break
		}
	}
	return cause
}

package instancecmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/progress"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const (
	cascadeBackground = "background"
	cascadeOrphan     = "orphan"
)

type uninstall struct {
	skipCleanup bool
	dryRun      bool
	cascade     string
	wait        progress.Flags
}

func uninstallCommand(e *env.Env) *cobra.Command {
	var o uninstall
	cmd := cluster.OnInstance(e, &cobra.Command{
		Use:   "uninstall",
		Short: "Delete an Instance and what it owns",
		Long: "Delete an Instance. Its cleanup plan runs, if it has one, and then its objects are deleted, except Namespaces,\n" +
			"CRDs, PersistentVolumes and whatever is marked planwright.dev/keep. The volume claims that go with it are listed first.\n" +
			"On an Instance that is already being deleted, it says what holds the deletion.",
		Example: e.Example(`
			# See which volume claims would be deleted
			$ uninstall --instance db --dry-run

			$ uninstall --instance db --wait

			# Finish a deletion whose cleanup plan has failed
			$ uninstall --instance db --skip-cleanup

			# Delete the Instance, and leave its objects running
			$ uninstall --instance db --cascade=orphan`),
	}, o.run)
	cmd.Flags().BoolVar(&o.skipCleanup, "skip-cleanup", false, "Do not run the cleanup plan, or go on without it if it is running or has failed")
	cmd.Flags().StringVar(&o.cascade, "cascade", cascadeBackground, "What happens to the Instance's objects: background deletes them; orphan leaves them all, and runs no cleanup plan")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("cascade", cobra.FixedCompletions([]string{cascadeBackground, cascadeOrphan}, cobra.ShellCompDirectiveNoFileComp)))
	addDryRunFlag(cmd, &o.dryRun, "Delete nothing; list the volume claims that would be deleted")
	o.wait.AddTo(cmd, "the Instance is gone", progress.DefaultTimeout)
	cmd.MarkFlagsMutuallyExclusive("dry-run", "wait")
	return cmd
}

func (o *uninstall) run(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	options := metav1.NewPreconditionDeleteOptions(string(instance.UID))
	options.DryRun = cluster.DryRun(o.dryRun)
	switch o.cascade {
	case cascadeOrphan:
		options.PropagationPolicy = new(metav1.DeletePropagationOrphan)
	case cascadeBackground:
		// Asking again must not turn an orphaning deletion into one that takes the objects along.
		if instance.DeletionTimestamp == nil {
			options.PropagationPolicy = new(metav1.DeletePropagationBackground)
		}
		if err := printClaims(ctx, s, instance); err != nil {
			return err
		}
	default:
		return fmt.Errorf("--cascade must be %s or %s, not %q", cascadeBackground, cascadeOrphan, o.cascade)
	}
	if parent := parentOf(instance); parent != "" {
		s.Env.Warnf("instance %s is a child of instance %s, which may create it again", instance.Name, parent)
	}

	if o.skipCleanup {
		_, err := s.Edit(ctx, instance, o.dryRun, func(instance *kudo.Instance) error {
			metav1.SetMetaDataAnnotation(&instance.ObjectMeta, kudo.SkipCleanupAnnotation, "true")
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := s.Instances().Delete(ctx, instance.Name, *options); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return o.report(ctx, s, instance)
}

// report says how far the deletion has got. instance is as it was before it.
func (o *uninstall) report(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	name := s.Namespace + "/" + instance.Name
	switch {
	case o.dryRun:
		s.Printf("instance %s deleted%s", name, dryRunSuffix)
	case o.wait.Wait:
		if err := o.wait.Deleted(ctx, s, instance); err != nil {
			return err
		}
		s.Printf("instance %s deleted", name)
	case len(instance.Finalizers) == 0:
		s.Printf("instance %s deleted", name)
	default:
		s.Printf("instance %s is being deleted. To wait for it: %s", name, s.Hint("uninstall", instance.Name, "--wait"))
		if !o.skipCleanup {
			progress.PrintDeletionHolds(s, instance)
		}
	}
	return nil
}

func parentOf(instance *kudo.Instance) string {
	for _, ref := range instance.OwnerReferences {
		if kudo.IsInstanceReference(ref) {
			return ref.Name
		}
	}
	return ""
}

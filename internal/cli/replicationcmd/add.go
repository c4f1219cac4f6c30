package replicationcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/util/retry"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/cli/progress"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/identity"
)

const (
	// maxNameLength leaves room for the rest of the account's name in a label's value.
	maxNameLength = 40
	pollInterval  = 200 * time.Millisecond
)

var applyOptions = metav1.ApplyOptions{FieldManager: "planwright-replication-add", Force: true}

type addOptions struct {
	source                                   sourceFlags
	serviceAccount, selector, onSourceDelete string
	namespaces                               []string
	wait                                     progress.Flags
	flags                                    *pflag.FlagSet
}

func addCommand(e *env.Env) *cobra.Command {
	o := &addOptions{}
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Subscribe this cluster to another, with a read-only account there",
		Long: "Makes a read-only ServiceAccount on the source, stores its kubeconfig in this cluster, and creates a ReplicationSource.\n" +
			"Run again for the same name, it renews the kubeconfig and changes only the settings that are given.",
		Example: e.Example(`
			# Run the Instances of the cluster in context "hub" here too, as ServiceAccount "deployer"
			$ replication add hub --source-context hub --service-account deployer --wait

			# Only some of them, and delete a copy with its source
			$ replication add hub --source-kubeconfig hub.yaml --service-account deployer --namespaces shop -l tier=db --on-source-delete Delete`),
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), e, args[0]) },
	}
	o.flags = cmd.Flags()
	o.source.addTo(cmd)
	o.flags.StringVar(&o.serviceAccount, "service-account", "", "ServiceAccount that the copies' plans run as, in each copy's namespace")
	o.flags.StringSliceVar(&o.namespaces, "namespaces", nil, "Namespaces to copy from (default all)")
	o.flags.StringVarP(&o.selector, "selector", "l", "", "Labels of the Instances to copy (default all)")
	o.flags.StringVar(&o.onSourceDelete, "on-source-delete", string(planwright.KeepCopy), "What happens to a copy when its source is deleted: Keep or Delete")
	o.wait.AddTo(cmd, "every selected Instance has been copied", 5*time.Minute)
	return cmd
}

func (o *addOptions) run(ctx context.Context, e *env.Env, name string) error {
	if len(name) > maxNameLength || len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot name a source; use at most %d lower-case letters, digits and dashes", name, maxNameLength)
	}
	// Silently ignoring -n would copy every namespace.
	if namespace := e.Flags.Namespace; namespace != nil && *namespace != "" && !o.flags.Changed("namespaces") {
		return fmt.Errorf("a subscription has no namespace; to copy only from %s, pass --namespaces instead of --namespace", *namespace)
	}
	here, err := cluster.Connect(ctx, e)
	if err != nil {
		return err
	}
	// The dry run finds a fault before anything is made on the source.
	subscription, err := o.store(ctx, here, name, true)
	if err != nil {
		return err
	}
	account, err := o.source.account(ctx, here, name)
	if err != nil {
		return err
	}
	kubeconfig, err := account.setUp(ctx, subscription.Spec.Namespaces)
	if err != nil {
		return fmt.Errorf("setting up the account on the source: %w", err)
	}
	here.Printf("ServiceAccount %s/%s on %s may read Instances", identity.SystemNamespace, account.name, account.config.Host)
	if subscription, err = o.store(ctx, here, name, false); err != nil {
		return err
	}
	if err := storeKubeconfig(ctx, here, subscription, kubeconfig); err != nil {
		return err
	}
	here.Printf("ReplicationSource %s stored; follow it with '%s replication status %s'", name, e.Name, name)
	if !o.wait.Wait {
		return nil
	}
	return awaitReady(ctx, here, name, o.wait.Timeout)
}

// store creates the ReplicationSource, or changes the settings of the one there is.
func (o *addOptions) store(ctx context.Context, here *cluster.Session, name string, dryRun bool) (stored *planwright.ReplicationSource, err error) {
	sources := here.Kudo.PlanwrightV1alpha1().ReplicationSources()
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		source, err := sources.Get(ctx, name, metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			source = &planwright.ReplicationSource{ObjectMeta: metav1.ObjectMeta{Name: name}}
		} else if err != nil {
			return err
		}
		source.Spec.KubeconfigSecretRef = planwright.SecretKeyReference{Namespace: identity.SystemNamespace, Name: "replication-" + name, Key: "kubeconfig"}
		if err := o.applyTo(&source.Spec); err != nil {
			return err
		}
		if missing {
			stored, err = sources.Create(ctx, source, metav1.CreateOptions{DryRun: cluster.DryRun(dryRun)})
		} else {
			stored, err = sources.Update(ctx, source, metav1.UpdateOptions{DryRun: cluster.DryRun(dryRun)})
		}
		return err
	})
	return stored, here.Refused(name, err)
}

func (o *addOptions) applyTo(spec *planwright.ReplicationSourceSpec) (err error) {
	if o.flags.Changed("service-account") {
		spec.ServiceAccountName = o.serviceAccount
	}
	if spec.ServiceAccountName == "" {
		return errors.New("the copies' plans need an identity; name a ServiceAccount with --service-account")
	}
	if o.flags.Changed("namespaces") {
		spec.Namespaces = nil
		for _, namespace := range o.namespaces {
			if namespace = strings.TrimSpace(namespace); !slices.Contains(spec.Namespaces, namespace) {
				spec.Namespaces = append(spec.Namespaces, namespace)
			}
		}
	}
	if o.flags.Changed("on-source-delete") {
		policies := []planwright.DeletePolicy{planwright.KeepCopy, planwright.DeleteCopy}
		i := slices.IndexFunc(policies, func(p planwright.DeletePolicy) bool { return strings.EqualFold(string(p), o.onSourceDelete) })
		if i < 0 {
			return fmt.Errorf("--on-source-delete must be Keep or Delete, not %q", o.onSourceDelete)
		}
		spec.OnSourceDelete = policies[i]
	}
	if o.flags.Changed("selector") {
		spec.Selector, err = parseSelector(o.selector)
	}
	return err
}

// storeKubeconfig makes the ReplicationSource own the Secret, so that the credential goes with it.
func storeKubeconfig(ctx context.Context, here *cluster.Session, source *planwright.ReplicationSource, kubeconfig []byte) error {
	ref := source.Spec.KubeconfigSecretRef
	secret := corev1apply.Secret(ref.Name, ref.Namespace).WithData(map[string][]byte{ref.Key: kubeconfig}).WithOwnerReferences(
		metav1apply.OwnerReference().WithAPIVersion(planwright.SchemeGroupVersion.String()).WithKind("ReplicationSource").WithName(source.Name).WithUID(source.UID))
	if _, err := here.Kube.CoreV1().Secrets(ref.Namespace).Apply(ctx, secret, applyOptions); err != nil {
		return fmt.Errorf("storing the source's kubeconfig: %w", err)
	}
	return nil
}

func awaitReady(ctx context.Context, here *cluster.Session, name string, timeout time.Duration) error {
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	last := "the controller has not seen it yet"
	err := wait.PollUntilContextCancel(limited, pollInterval, true, func(context.Context) (bool, error) {
		source, err := here.Kudo.PlanwrightV1alpha1().ReplicationSources().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		ready := meta.FindStatusCondition(source.Status.Conditions, planwright.ConditionReady)
		if ready == nil || ready.ObservedGeneration != source.Generation {
			return false, nil
		}
		if ready.Status == metav1.ConditionTrue {
			here.Printf("%d of %d Instances are in step", source.Status.Synced, source.Status.Selected)
			return true, nil
		}
		if ready.Message != last {
			last = ready.Message
			here.Printf("Waiting: %s", output.Line(last))
		}
		return false, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("ReplicationSource %s is not ready after %s: %s", name, timeout, output.Line(last))
	}
	return err
}

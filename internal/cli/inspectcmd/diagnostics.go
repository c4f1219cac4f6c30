package inspectcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/version"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/redact"
)

type collect struct {
	directory string
	logSince  time.Duration
}

func collectCommand(e *env.Env) *cobra.Command {
	var o collect
	cmd := cluster.OnInstance(e, &cobra.Command{
		Use:   "collect",
		Short: "Save an Instance's objects, Events and logs, and the controller's, to a folder",
		Long: "Save an Instance's objects, Events and logs, its children's and the controller's, to a new folder.\n" +
			"What cannot be read is listed in errors.txt. The values of Secrets are hidden. Parameters that the\n" +
			"Instance holds as plain text are not, so look through the folder before you share it.",
		Example: e.Example(`$ diagnostics collect --instance db --log-since 1h -O db-diagnostics`),
	}, o.run)
	cmd.Flags().StringVarP(&o.directory, "output-directory", "O", "diag", "Folder to create; it must not exist")
	cmd.Flags().DurationVar(&o.logSince, "log-since", 0, "Save only log lines newer than this, such as 30m (default: all)")
	cobra.CheckErr(cmd.MarkFlagDirname("output-directory"))
	return cmd
}

func (o *collect) run(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	if o.logSince < 0 {
		return errors.New("--log-since must not be negative")
	}
	if _, err := os.Lstat(o.directory); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fmt.Errorf("%s already exists; move it, or name another folder with -O", o.directory))
	}
	if err := os.MkdirAll(o.directory, 0o700); err != nil {
		return err
	}
	folder, err := os.OpenRoot(o.directory)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()

	root := survey(ctx, s, instance)
	b := &bundle{Session: s, folder: folder, masker: redact.New(sensitiveValues(root)...)}
	if o.logSince > 0 {
		b.sinceSeconds = new(int64(math.Ceil(o.logSince.Seconds())))
	}
	b.saveVersions(ctx)
	b.save("tree.txt", func(out io.Writer) error { return output.Table(out, treeRows(root, true, time.Now())) })
	for _, n := range root.all() {
		if n.instance != nil {
			b.saveInstance(ctx, n)
		}
	}
	b.saveController(ctx)
	if err := cmp.Or(ctx.Err(), b.finish()); err != nil {
		return fmt.Errorf("%s is incomplete: %w", o.directory, err)
	}
	if len(b.gaps) > 0 {
		s.Env.Warnf("not everything could be read; see %s", path.Join(o.directory, errorsFile))
	}
	s.Printf("Saved the diagnostics of instance %s/%s in %s", s.Namespace, instance.Name, o.directory)
	return nil
}

// sensitiveValues lists what the records know to be secret.
func sensitiveValues(root *node) []string {
	var values []string
	for _, n := range root.all() {
		if n.record != nil {
			values = slices.Concat(values, n.record.Sensitive, slices.Sorted(maps.Values(n.record.Once)))
		}
	}
	return values
}

func (b *bundle) saveVersions(ctx context.Context) {
	server, err := b.Kube.Discovery().ServerVersionWithContext(ctx)
	b.missed("the cluster's version", err)
	b.saveYAML("version.yaml", map[string]any{"client": version.Get(), "kubernetes": server})
}

func (b *bundle) saveInstance(ctx context.Context, n *node) {
	dir := path.Join("instances", n.Name)
	b.missed("the record of instance "+n.Name+", so secret values are hidden only in Secrets", n.recordErr)
	b.saveObject(path.Join(dir, "instance.yaml"), n.instance)
	if stored, err := b.Version(ctx, n.instance); stored != nil && err == nil {
		b.saveObject(path.Join(dir, "operatorversion.yaml"), stored)
	} else {
		b.missed("OperatorVersion "+n.instance.VersionRef().String(), cmp.Or(err, errors.New("it does not exist")))
	}

	namespaces, uids := sets.New(n.Namespace), sets.New(n.instance.UID)
	for _, object := range n.Objects {
		if object.Health == healthUnknown {
			b.missed(object.Kind+" "+object.Name, errors.New(object.Message))
		}
		if object.live != nil && object.instance == nil {
			kind := strings.ToLower(object.live.GroupVersionKind().GroupKind().String())
			b.saveObject(path.Join(dir, "objects", kind, object.Namespace, object.Name+".yaml"), object.live)
			namespaces.Insert(cmp.Or(object.Namespace, n.Namespace))
			uids.Insert(object.live.GetUID())
		}
	}
	for _, namespace := range sets.List(namespaces) {
		uids.Insert(b.savePods(ctx, dir, namespace, cluster.LabelledFor(n.instance))...)
		claims, err := b.Kube.CoreV1().PersistentVolumeClaims(namespace).List(ctx, cluster.LabelledFor(n.instance))
		if b.missed("the claims in namespace "+namespace, err) {
			continue
		}
		for i := range claims.Items {
			b.saveObject(path.Join(dir, "objects", "persistentvolumeclaim", namespace, claims.Items[i].Name+".yaml"), &claims.Items[i])
			uids.Insert(claims.Items[i].UID)
		}
	}
	b.saveEvents(ctx, dir, sets.List(namespaces), uids)
}

// saveController finds nothing to save when the controller runs outside the cluster.
func (b *bundle) saveController(ctx context.Context) {
	const dir = "controller"
	deployment, err := b.Kube.AppsV1().Deployments(deploy.Namespace).Get(ctx, deploy.Name, metav1.GetOptions{})
	if b.missed("the controller's Deployment", err) {
		return
	}
	b.saveObject(path.Join(dir, "deployment.yaml"), deployment)
	pods := b.savePods(ctx, dir, deploy.Namespace, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
	b.saveEvents(ctx, dir, []string{deploy.Namespace}, sets.New(pods...).Insert(deployment.UID))
}

func (b *bundle) savePods(ctx context.Context, dir, namespace string, selection metav1.ListOptions) []types.UID {
	pods, err := b.Kube.CoreV1().Pods(namespace).List(ctx, selection)
	if b.missed("the pods in namespace "+namespace, err) {
		return nil
	}
	var uids []types.UID
	for i := range pods.Items {
		pod := &pods.Items[i]
		uids = append(uids, pod.UID)
		dir := path.Join(dir, "pods", namespace, pod.Name)
		b.saveObject(path.Join(dir, "pod.yaml"), pod)
		for _, container := range cluster.StartedContainers(pod) {
			b.saveLog(ctx, path.Join(dir, container.Name+".log"), pod, corev1.PodLogOptions{Container: container.Name})
			if container.RestartCount > 0 {
				b.saveLog(ctx, path.Join(dir, container.Name+".previous.log"), pod, corev1.PodLogOptions{Container: container.Name, Previous: true})
			}
		}
	}
	return uids
}

// saveEvents saves the Events about the given objects, oldest first.
func (b *bundle) saveEvents(ctx context.Context, dir string, namespaces []string, about sets.Set[types.UID]) {
	var rows [][]string
	for _, namespace := range namespaces {
		for options := (metav1.ListOptions{Limit: cluster.PageSize}); ; {
			events, err := b.Kube.CoreV1().Events(namespace).List(ctx, options)
			if b.missed("the Events in namespace "+namespace, err) {
				break
			}
			for i := range events.Items {
				if event := &events.Items[i]; about.Has(event.InvolvedObject.UID) {
					rows = append(rows, eventRow(event))
				}
			}
			if options.Continue = events.Continue; options.Continue == "" {
				break
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return cmp.Compare(a[0], b[0]) })
	rows = slices.Insert(rows, 0, []string{"LAST SEEN", "TYPE", "REASON", "OBJECT", "MESSAGE"})
	b.save(path.Join(dir, "events.txt"), func(out io.Writer) error { return output.Table(out, rows) })
}

func eventRow(event *corev1.Event) []string {
	seen := cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
	return []string{seen.UTC().Format(time.RFC3339), event.Type, event.Reason, event.InvolvedObject.Kind + "/" + event.InvolvedObject.Name, event.Message}
}

package profilecmd

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	clients "planwright.dev/planwright/pkg/generated/clientset/versioned/typed/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/userdata"
)

const profileKind = "OperatingSystemProfile"

func listCommand(e *env.Env) *cobra.Command {
	from := &source{env: e}
	var format output.Format
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the cluster's profiles, or the built-in ones",
		Example: e.Example(`
			$ profile list
			$ profile list --offline -o yaml`),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := fromCluster(cmd.Context(), from, listProfiles, listDefaults)
			if err != nil {
				return err
			}
			if format.Structured() {
				return format.Write(e.Out, asManifest(list))
			}
			return output.Table(e.Out, rows(list))
		},
	}
	from.addTo(cmd)
	format.AddTo(cmd)
	return cmd
}

func listProfiles(ctx context.Context, client clients.OperatingSystemProfileInterface) (*planwright.OperatingSystemProfileList, error) {
	return client.List(ctx, metav1.ListOptions{})
}

func listDefaults() (*planwright.OperatingSystemProfileList, error) {
	list := &planwright.OperatingSystemProfileList{}
	for _, profile := range userdata.Defaults() {
		list.Items = append(list.Items, *profile)
	}
	return list, nil
}

// asManifest restores the kinds that a typed client drops, so that kubectl can read the output.
func asManifest(list *planwright.OperatingSystemProfileList) *planwright.OperatingSystemProfileList {
	list.SetGroupVersionKind(planwright.SchemeGroupVersion.WithKind(profileKind + "List"))
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(planwright.SchemeGroupVersion.WithKind(profileKind))
		list.Items[i].ManagedFields = nil
	}
	return list
}

func rows(list *planwright.OperatingSystemProfileList) [][]string {
	table := [][]string{{"NAME", "OS", "OS VERSION", "VERSION", "UTILITY", "ORIGIN"}}
	for i := range list.Items {
		profile, origin := &list.Items[i], "custom"
		if userdata.IsDefault(profile.Name) {
			origin = "default"
		}
		spec := &profile.Spec
		table = append(table, []string{
			profile.Name, spec.OSName, spec.OSVersion, spec.Version, string(cmp.Or(spec.ProvisioningUtility, planwright.CloudInit)), origin,
		})
	}
	return table
}

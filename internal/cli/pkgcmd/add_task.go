package pkgcmd

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/packages"
)

// taskFlags names the flags that each kind of task takes.
var taskFlags = map[kudo.TaskKind]struct{ required, optional []string }{
	kudo.ApplyTask:        {required: []string{"resource"}},
	kudo.DeleteTask:       {required: []string{"resource"}},
	kudo.ToggleTask:       {required: []string{"resource", "parameter"}},
	kudo.DummyTask:        {},
	kudo.PipeTask:         {required: []string{"pod", "pipe"}},
	kudo.KudoOperatorTask: {required: []string{"package"}, optional: []string{"operator-version", "app-version", "instance-name", "parameter-file"}},
	kudo.UserDataTask:     {required: []string{"profile", "secret-name"}, optional: []string{"values"}},
}

func addTask(e *env.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "task NAME",
		Short: "Add a task to operator.yaml, and start the templates that it names",
		Example: e.Example(`
			$ package add task server --resource deployment.yaml --resource service.yaml
			$ package add task metrics --kind Toggle --parameter metrics --resource monitor.yaml
			$ package add task keys --kind Pipe --pod keygen.yaml --pipe key=Secret:/out/key.pem
			$ package add task database --kind KudoOperator --package postgres`),
		Args: cobra.ExactArgs(1),
	}
	var task kudo.Task
	flags, spec := pflag.NewFlagSet("task", pflag.ContinueOnError), &task.Spec
	flags.StringSliceVar(&spec.Resources, "resource", nil, "Apply, Delete, Toggle: template to render; may be repeated")
	flags.StringVar(&spec.Parameter, "parameter", "", "Toggle: the parameter that switches the resources on")
	flags.StringVar(&spec.Pod, "pod", "", "Pipe: template of the Pod")
	pipes := flags.StringArray("pipe", nil, "Pipe: file to store, as KEY=Secret:PATH or KEY=ConfigMap:PATH; may be repeated")
	flags.StringVar(&spec.Package, "package", "", "KudoOperator: the child's package, as a path, a URL or a name")
	flags.StringVar(&spec.OperatorVersion, "operator-version", "", "KudoOperator: version of that package")
	flags.StringVar(&spec.AppVersion, "app-version", "", "KudoOperator: version of its application")
	flags.StringVar(&spec.InstanceName, "instance-name", "", "KudoOperator: name of the child Instance")
	flags.StringVar(&spec.ParameterFile, "parameter-file", "", "KudoOperator: template of the child's parameters")
	flags.StringVar(&spec.Profile, "profile", "", "UserData: the OperatingSystemProfile")
	flags.StringVar(&spec.SecretName, "secret-name", "", "UserData: the Secret to write")
	flags.StringVar(&spec.Values, "values", "", "UserData: template of the profile's values")
	cmd.Flags().AddFlagSet(flags)
	cmd.Flags().StringVar((*string)(&task.Kind), "kind", string(kudo.ApplyTask), "Apply, Delete, Toggle, Dummy, Pipe, KudoOperator or UserData")
	completeFlag(cmd, "kind", slices.Sorted(maps.Keys(taskFlags))...)
	return edits(e, cmd, func(draft *packages.Draft, args []string) (_ []string, err error) {
		if err := checkTaskFlags(task.Kind, flags); err != nil {
			return nil, err
		}
		if spec.Pipe, err = parsePipes(*pipes); err != nil {
			return nil, err
		}
		task.Name, spec.Done = args[0], task.Kind == kudo.DummyTask
		return draft.AddTask(task)
	})
}

func checkTaskFlags(kind kudo.TaskKind, flags *pflag.FlagSet) (err error) {
	takes, known := taskFlags[kind]
	if !known {
		return fmt.Errorf("--kind must be one of %v", slices.Sorted(maps.Keys(taskFlags)))
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		switch required := slices.Contains(takes.required, flag.Name); {
		case flag.Changed && !required && !slices.Contains(takes.optional, flag.Name):
			err = fmt.Errorf("a task of kind %s does not take --%s; did you mean another --kind?", kind, flag.Name)
		case required && !flag.Changed && err == nil:
			err = fmt.Errorf("a task of kind %s needs --%s", kind, flag.Name)
		}
	})
	return err
}

var pipeFlag = regexp.MustCompile(`^([\w-]+)=(Secret|ConfigMap):(/.+)$`)

func parsePipes(values []string) ([]kudo.PipeSpec, error) {
	var pipes []kudo.PipeSpec
	for _, value := range values {
		parts := pipeFlag.FindStringSubmatch(value)
		if parts == nil {
			return nil, fmt.Errorf("--pipe %s is not of the form KEY=Secret:/PATH or KEY=ConfigMap:/PATH", value)
		}
		pipes = append(pipes, kudo.PipeSpec{Key: parts[1], Kind: parts[2], File: parts[3]})
	}
	return pipes, nil
}

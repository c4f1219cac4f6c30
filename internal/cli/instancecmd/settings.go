package instancecmd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/source"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

var driftPolicies = []string{string(kudo.DriftRepair), string(kudo.DriftReport), string(kudo.DriftIgnore)}

// settingFlags are the flags that set fields of an Instance's spec.
type settingFlags struct {
	flags *pflag.FlagSet

	parameters                  source.Parameters
	fromSecret, fromConfigMap   []string
	schedules                   []string
	timeZone                    string
	serviceAccount, driftPolicy string
	adopt                       bool
	unset, unschedule           []string
}

// settings is what those flags ask for. A nil field leaves the spec's alone.
type settings struct {
	parameters        map[string]string
	sources           []kudo.ParameterSource
	schedules         []kudo.Schedule
	serviceAccount    *string
	driftPolicy       *kudo.DriftPolicy
	adopt             *bool
	unset, unschedule []string
}

// addParametersTo registers the flags that give parameters a value.
func (f *settingFlags) addParametersTo(cmd *cobra.Command) {
	f.flags = cmd.Flags()
	f.parameters.AddTo(f.flags)
	f.flags.StringArrayVar(&f.fromSecret, "parameter-from-secret", nil, "Read a parameter from a Secret, as `NAME=SECRET/KEY`; may be repeated")
	f.flags.StringArrayVar(&f.fromConfigMap, "parameter-from-configmap", nil, "Read a parameter from a ConfigMap, as `NAME=CONFIGMAP/KEY`; may be repeated")
}

// addUnsetTo registers the flag that takes parameters of an existing Instance back.
func (f *settingFlags) addUnsetTo(e *env.Env, cmd *cobra.Command) {
	f.flags.StringSliceVar(&f.unset, "unset-parameter", nil, "Return the parameter `NAME` to its default, dropping its value or its source; may be repeated")
	cluster.CompleteParameters(e, cmd, "unset-parameter", "")
}

func (f *settingFlags) addAdopt() {
	f.flags.BoolVar(&f.adopt, "adopt", false, "Let plans take over existing objects that no Instance owns")
}

// addTo registers the flags for a new Instance.
func (f *settingFlags) addTo(cmd *cobra.Command) {
	f.addParametersTo(cmd)
	f.flags.StringArrayVar(&f.schedules, "schedule", nil, "Run a plan at set times, as `PLAN=CRON`, in place of that plan's other schedules; needs a service account; may be repeated")
	f.flags.StringVar(&f.timeZone, "time-zone", "", "Time zone of --schedule, such as Europe/Berlin (default UTC)")
	f.flags.StringVar(&f.serviceAccount, "service-account", "", "ServiceAccount that plans run as; if empty, they run as whoever schedules them")
	f.flags.StringVar(&f.driftPolicy, "drift-policy", "", "What to do when a maintained object is edited or deleted: Repair (an Instance's default), Report or Ignore")
	f.addAdopt()
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("drift-policy", cobra.FixedCompletions(driftPolicies, cobra.ShellCompDirectiveNoFileComp)))
}

// addEditsTo registers the flags for an existing Instance.
func (f *settingFlags) addEditsTo(e *env.Env, cmd *cobra.Command) {
	f.addTo(cmd)
	f.addUnsetTo(e, cmd)
	f.flags.StringSliceVar(&f.unschedule, "unschedule", nil, "Remove the schedules of `PLAN`; may be repeated")
	cluster.CompleteFromInstance(e, cmd, "unschedule", cluster.PlanNames)
}

// parse reads the flags for a version, which is nil if it cannot be read.
func (f *settingFlags) parse(e *env.Env, version *kudo.OperatorVersion) (*settings, error) {
	if version == nil {
		version = &kudo.OperatorVersion{}
	}
	values, err := f.parameters.ValuesFor(e, &version.Spec)
	if err != nil {
		return nil, err
	}
	s := &settings{parameters: values, unset: f.unset, unschedule: f.unschedule}
	if s.sources, err = f.parseSources(); err != nil {
		return nil, err
	}
	if s.schedules, err = f.parseSchedules(); err != nil {
		return nil, err
	}
	if f.flags.Changed("service-account") {
		s.serviceAccount = &f.serviceAccount
	}
	if f.flags.Changed("adopt") {
		s.adopt = &f.adopt
	}
	if f.flags.Changed("drift-policy") {
		i := slices.IndexFunc(driftPolicies, func(policy string) bool { return strings.EqualFold(policy, f.driftPolicy) })
		if i < 0 {
			return nil, fmt.Errorf("--drift-policy must be one of %s, not %q", strings.Join(driftPolicies, ", "), f.driftPolicy)
		}
		s.driftPolicy = new(kudo.DriftPolicy(driftPolicies[i]))
	}
	return s, s.checkContradictions()
}

func (f *settingFlags) parseSources() ([]kudo.ParameterSource, error) {
	var sources []kudo.ParameterSource
	for i, text := range slices.Concat(f.fromSecret, f.fromConfigMap) {
		name, location, _ := strings.Cut(text, "=")
		object, key, _ := strings.Cut(location, "/")
		secret := i < len(f.fromSecret)
		if name == "" || object == "" || key == "" || strings.Contains(key, "/") {
			// Not quoted: a common slip is to give the secret value itself.
			if secret {
				return nil, errors.New("--parameter-from-secret takes NAME=SECRET/KEY, such as PASSWORD=db-login/password")
			}
			return nil, errors.New("--parameter-from-configmap takes NAME=CONFIGMAP/KEY, such as MOTD=site/motd")
		}
		from := kudo.ParameterSource{Name: name}
		if ref := (&kudo.KeyReference{Name: object, Key: key}); secret {
			from.SecretKeyRef = ref
		} else {
			from.ConfigMapKeyRef = ref
		}
		sources = append(sources, from)
	}
	return sources, nil
}

func (f *settingFlags) parseSchedules() ([]kudo.Schedule, error) {
	if f.timeZone != "" && len(f.schedules) == 0 {
		return nil, errors.New("--time-zone applies to the schedules given with it; repeat them with --schedule")
	}
	var schedules []kudo.Schedule
	for _, text := range f.schedules {
		name, cron, _ := strings.Cut(text, "=")
		if name, cron = strings.TrimSpace(name), strings.TrimSpace(cron); name == "" || cron == "" {
			return nil, fmt.Errorf("--schedule takes PLAN=CRON, such as 'backup=0 3 * * *', not %q", text)
		}
		schedules = append(schedules, kudo.Schedule{Plan: name, Cron: cron, TimeZone: f.timeZone})
	}
	return schedules, nil
}

func (s *settings) checkContradictions() error {
	names := slices.Collect(maps.Keys(s.parameters))
	for _, from := range s.sources {
		names = append(names, from.Name)
	}
	names = append(names, slices.Compact(slices.Sorted(slices.Values(s.unset)))...)
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return fmt.Errorf("parameter %s is set in two ways; give it one of a value, a source and --unset-parameter", names[i])
		}
	}
	for _, schedule := range s.schedules {
		if slices.Contains(s.unschedule, schedule.Plan) {
			return fmt.Errorf("plan %s is given to both --schedule and --unschedule", schedule.Plan)
		}
	}
	return nil
}

func (s *settings) empty() bool {
	return len(s.parameters)+len(s.sources)+len(s.schedules)+len(s.unset)+len(s.unschedule) == 0 &&
		s.serviceAccount == nil && s.driftPolicy == nil && s.adopt == nil
}

// apply edits a spec. A parameter has a value or a source, so giving it one drops the other.
func (s *settings) apply(spec *kudo.InstanceSpec) {
	spec.ParametersFrom = slices.DeleteFunc(spec.ParametersFrom, func(from kudo.ParameterSource) bool {
		_, hasValue := s.parameters[from.Name]
		return hasValue || slices.Contains(s.unset, from.Name)
	})
	for _, name := range s.unset {
		delete(spec.Parameters, name)
	}
	for _, from := range s.sources {
		delete(spec.Parameters, from.Name)
		if i := slices.IndexFunc(spec.ParametersFrom, func(old kudo.ParameterSource) bool { return old.Name == from.Name }); i >= 0 {
			spec.ParametersFrom[i] = from
		} else {
			spec.ParametersFrom = append(spec.ParametersFrom, from)
		}
	}
	if spec.Parameters == nil && len(s.parameters) > 0 {
		spec.Parameters = map[string]string{}
	}
	maps.Copy(spec.Parameters, s.parameters)

	spec.Schedules = slices.DeleteFunc(spec.Schedules, func(old kudo.Schedule) bool {
		replaced := slices.ContainsFunc(s.schedules, func(given kudo.Schedule) bool { return given.Plan == old.Plan })
		return slices.Contains(s.unschedule, old.Plan) || replaced && !slices.Contains(s.schedules, old)
	})
	for _, schedule := range s.schedules {
		if !slices.Contains(spec.Schedules, schedule) {
			spec.Schedules = append(spec.Schedules, schedule)
		}
	}
	if s.serviceAccount != nil {
		spec.ServiceAccountName = *s.serviceAccount
	}
	if s.driftPolicy != nil {
		spec.DriftPolicy = *s.driftPolicy
	}
	if s.adopt != nil {
		spec.Adopt = *s.adopt
	}
}

// warnOfNoEffect names the removals that find nothing to remove, which are often misspelt.
func (s *settings) warnOfNoEffect(session *cluster.Session, spec *kudo.InstanceSpec) {
	for _, name := range s.unset {
		_, hasValue := spec.Parameters[name]
		if !hasValue && !slices.ContainsFunc(spec.ParametersFrom, func(from kudo.ParameterSource) bool { return from.Name == name }) {
			session.Env.Warnf("parameter %s is not set", name)
		}
	}
	for _, name := range s.unschedule {
		if !slices.ContainsFunc(spec.Schedules, func(schedule kudo.Schedule) bool { return schedule.Plan == name }) {
			session.Env.Warnf("plan %s has no schedule", name)
		}
	}
}

package packages

import (
	"encoding/json"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/yamldoc"
)

// What a cluster takes in one object.
const (
	etcdDefaultBytes = 3 << 19
	apiRequestBytes  = 3 << 20
)

func (v *verifier) checkIdentity() {
	name, top := v.Operator.Name, v.operatorTop
	switch {
	case name == "":
		v.addf(blocker, OperatorFile, top.Key("name").Line, "name is required")
	case len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > validation.LabelValueMaxLength:
		v.addf(blocker, OperatorFile, top.Key("name").Line, "name %q must be at most 63 lower-case letters, digits, '-' and '.'", name)
	case v.spec.Version != "" && len(validation.IsDNS1123Subdomain(v.Version.Name)) > 0:
		field := "operatorVersion"
		if len(validation.IsDNS1123Subdomain(v.spec.Version)) == 0 {
			field = "appVersion"
		}
		v.addf(blocker, OperatorFile, top.Key(field).Line,
			"%s becomes part of the object name %q, so it may hold only lower-case letters, digits, '-' and '.'", field, v.Version.Name)
	}
	if v.spec.Version == "" {
		v.addf(blocker, OperatorFile, top.Key("operatorVersion").Line, "operatorVersion is required, such as 0.1.0")
	}
	if v.Operator.Spec.KubernetesVersion == "" {
		v.addf(lint, OperatorFile, top.Line, "kubernetesVersion is not set; KUDO's client refuses such a package")
	}
	v.checkSemver(fault, "operatorVersion", v.spec.Version)
	v.checkSemver(fault, "kubernetesVersion", v.Operator.Spec.KubernetesVersion)
	v.checkSemver(lint, "appVersion", v.spec.AppVersion)
	v.checkSemver(lint, "kudoVersion", v.Operator.Spec.KudoVersion)
}

func (v *verifier) checkSemver(w weight, field, version string) {
	if _, err := semver.NewVersion(version); version != "" && err != nil {
		v.addf(w, OperatorFile, v.operatorTop.Key(field).Line, "%s %q is not a semantic version such as 1.2.3", field, version)
	}
}

func (v *verifier) checkSize() {
	stored, err := json.Marshal(v.Version)
	switch size := len(stored); {
	case err != nil:
		v.addf(blocker, OperatorFile, 0, "%v", err)
	case size > apiRequestBytes:
		v.addf(blocker, OperatorFile, 0, "the OperatorVersion takes %d KiB, over the API server's limit of 3 MiB; split the package into dependencies", size>>10)
	case size > etcdDefaultBytes:
		v.addf(notice, OperatorFile, 0, "the OperatorVersion takes %d KiB, over etcd's default limit of 1.5 MiB; split the package into dependencies", size>>10)
	}
}

// checkReferences finds what admission would refuse, and a namespaceManifest that is not there.
func (v *verifier) checkReferences() {
	if faults, ok := render.Check(v.spec).(interface{ Unwrap() []error }); ok {
		for _, err := range faults.Unwrap() {
			v.add(blocker, v.Explain(err))
		}
	}
	name := v.Operator.Spec.NamespaceManifest
	if _, exists := v.spec.Templates[name]; name != "" && !exists {
		v.addf(fault, OperatorFile, v.operatorTop.Key("namespaceManifest").Line, "template %q does not exist; add it or correct the name", name)
	}
}

func (v *verifier) checkTasks() {
	used := map[string]bool{}
	for _, plan := range v.spec.Plans {
		for _, phase := range plan.Phases {
			for _, step := range phase.Steps {
				for _, name := range step.Tasks {
					used[name] = true
				}
			}
		}
	}
	defined := map[string]bool{}
	for i, task := range v.spec.Tasks {
		line := v.task(i).Line
		switch {
		case task.Name == "":
			v.addf(fault, OperatorFile, line, "a task has no name")
		case defined[task.Name]:
			v.addf(fault, OperatorFile, line, "task %q is defined twice", task.Name)
		case !used[task.Name]:
			v.addf(lint, OperatorFile, line, "task %q defined but not used", task.Name)
		}
		defined[task.Name] = true
		v.checkChildParameters(task.Spec.ParameterFile)
	}
}

func (v *verifier) checkPlans() {
	plans := v.operatorTop.Key("plans")
	if !v.spec.HasPlan(kudo.DeployPlan) {
		v.addf(blocker, OperatorFile, plans.Line, "a package must have a plan named %q", kudo.DeployPlan)
	}
	for name, plan := range v.spec.Plans {
		at := plans.Key(name)
		v.checkStrategy(at, plan.Strategy)
		v.checkTimeout(at, plan.Timeout)
		for i, phase := range plan.Phases {
			at := at.Key("phases").Index(i)
			v.checkStrategy(at, phase.Strategy)
			for j, step := range phase.Steps {
				v.checkTimeout(at.Key("steps").Index(j), step.Timeout)
			}
		}
	}
}

func (v *verifier) checkStrategy(at yamldoc.Place, strategy kudo.Ordering) {
	if strategy != "" && strategy != kudo.Serial && strategy != kudo.Parallel {
		v.addf(notice, OperatorFile, at.Key("strategy").Line, "strategy %q runs in parallel; write serial or parallel", strategy)
	}
}

func (v *verifier) checkTimeout(at yamldoc.Place, timeout kudo.Timeout) {
	if _, err := timeout.Duration(); err != nil || timeout == "0" || strings.ContainsAny(string(timeout), "+-nuµ") {
		v.addf(blocker, OperatorFile, at.Key("timeout").Line, "timeout %q is not a duration such as 90s or 1h30m", timeout)
	}
}

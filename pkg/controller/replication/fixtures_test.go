package replication

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/plan"
)

var epoch = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// newVersion returns OPERATOR-1, whose parameters X and Y trigger plans x and y.
func newVersion(operator string, dependencies ...string) *kudo.OperatorVersion {
	v := &kudo.OperatorVersion{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: operator + "-1"},
		Spec: kudo.OperatorVersionSpec{
			Parameters: []kudo.Parameter{{Name: "PLAIN"}, {Name: "X", Trigger: "x"}, {Name: "Y", Trigger: "y"}},
			Plans:      map[string]kudo.Plan{"deploy": {}, "x": {}, "y": {}},
		},
	}
	v.Spec.Operator.Name = operator
	for _, dependency := range dependencies {
		task := kudo.Task{Kind: kudo.KudoOperatorTask}
		task.Spec.Package, task.Spec.OperatorVersion = dependency, "1"
		v.Spec.Tasks = append(v.Spec.Tasks, task)
	}
	return v
}

type change = func(*kudo.Instance)

func edited(instance *kudo.Instance, changes ...change) *kudo.Instance {
	instance = instance.DeepCopy()
	for _, c := range changes {
		c(instance)
	}
	return instance
}

// original returns shop/db as admission stamps it at the epoch.
func original(line string, changes ...change) *kudo.Instance {
	instance := &kudo.Instance{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db", UID: types.UID(line)}}
	return edited(edited(instance, using(newVersion("db")), at(0)), changes...)
}

func using(version *kudo.OperatorVersion) change {
	return func(i *kudo.Instance) {
		i.Spec.OperatorVersion.Name, i.Spec.OperatorVersionDigest = version.Name, catalog.ContentDigest(&version.Spec)
	}
}

// at stamps the content so far, some seconds after the epoch.
func at(seconds time.Duration) change {
	return func(i *kudo.Instance) {
		annotated(kudo.MutationTimestampAnnotation, plan.NextTimestamp("", epoch.Add(seconds*time.Second)))(i)
		annotated(kudo.MutationHashAnnotation, plan.MutationHash(i))(i)
	}
}

func set(name, value string) change {
	return func(i *kudo.Instance) {
		i.Spec.Parameters = withEntryOf(i.Spec.Parameters, map[string]string{name: value}, name)
	}
}

func labelled(key, value string) change {
	return func(i *kudo.Instance) { metav1.SetMetaDataLabel(&i.ObjectMeta, key, value) }
}

func withoutTier(i *kudo.Instance) { delete(i.Labels, "tier") }

func annotated(key, value string) change {
	return func(i *kudo.Instance) { metav1.SetMetaDataAnnotation(&i.ObjectMeta, key, value) }
}

func terminating(i *kudo.Instance) { i.DeletionTimestamp = &metav1.Time{Time: epoch} }

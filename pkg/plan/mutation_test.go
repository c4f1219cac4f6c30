package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const (
	earlierStamp = "2027-01-04T11:00:00.000000000Z"
	currentStamp = "2027-01-04T12:00:00.000000000Z"
	laterStamp   = "2027-01-04T13:00:00.000000000Z"
)

func withMarks(timestamp, origin string) change {
	return func(i *kudo.Instance) {
		i.Annotations = Marks{Timestamp: timestamp, Hash: MutationHash(i), Origin: origin}.Annotations()
	}
}

func TestMutationHash(t *testing.T) {
	references := func(i *kudo.Instance) { i.Spec.ParametersFrom = []kudo.ParameterSource{{Name: "A"}, {Name: "B"}} }
	base := MutationHash(newInstance(references))
	for name, c := range map[string]struct {
		edit    change
		differs bool
	}{
		"version":               {withVersion("v2"), true},
		"value":                 {withValue("A", ""), true},
		"reference":             {withSecret("A", "s"), true},
		"schedule":              {withSchedule("backup", "@daily"), true},
		"order of references":   {func(i *kudo.Instance) { slices.Reverse(i.Spec.ParametersFrom) }, false},
		"empty map":             {func(i *kudo.Instance) { i.Spec.Parameters = map[string]string{} }, false},
		"namespace spelled out": {func(i *kudo.Instance) { i.Spec.OperatorVersion.Namespace = "shop" }, false},
		"run":                   {whileRunning("backup"), false},
		"account":               {withAccount("sa"), false},
		"suspend and requester": {func(i *kudo.Instance) { i.Spec.Suspend, i.Spec.RequestedBy = true, &kudo.Requester{Name: "bob"} }, false},
	} {
		if differs := MutationHash(newInstance(references, c.edit)) != base; differs != c.differs {
			t.Errorf("%s: the hash differs: %t", name, differs)
		}
	}
}

// Clusters that run different releases compare their hashes.
func TestMutationHashKeepsItsEncoding(t *testing.T) {
	const encoded = `{"version":"shop/v1","parameters":{"A":"1"},"parametersFrom":[{"name":"B","secretKeyRef":{"name":"s","key":"k"}}],"schedules":[{"plan":"p","cron":"c"}]}`
	got := MutationHash(newInstance(withValue("A", "1"), withSecret("B", "s"), withSchedule("p", "c")))
	if want := fmt.Sprintf("%x", sha256.Sum256([]byte(encoded))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestStampEdit(t *testing.T) {
	now := time.Date(2027, 1, 4, 13, 0, 0, 0, time.FixedZone("", 3600))
	edited, forged := withValue("PLAIN", "b"), withMarks("2099-01-01T00:00:00Z", "forged/line")
	for _, c := range []struct {
		name              string
		old               *kudo.Instance
		edit              change
		timestamp, origin string
	}{
		{"create", nil, forged, currentStamp, ""},
		{"the same content", newInstance(withMarks(earlierStamp, "")), changes(whileRunning("backup"), forged), earlierStamp, ""},
		{"other content", newInstance(withMarks(earlierStamp, "")), changes(edited, forged), currentStamp, ""},
		{"a copy stays one", newInstance(withMarks(earlierStamp, "hub/line")), edited, currentStamp, "hub/line"},
		{"a clock elsewhere is ahead", newInstance(withMarks(laterStamp, "")), edited, "2027-01-04T13:00:00.000000001Z", ""},
		{"the same instant", newInstance(withMarks(currentStamp, "")), edited, "2027-01-04T12:00:00.000000001Z", ""},
		{"never stamped", newInstance(), nil, currentStamp, ""},
		{"a damaged stamp", newInstance(withMarks("soon", "")), nil, currentStamp, ""},
	} {
		updated := newInstance(c.edit)
		if got, want := StampEdit(c.old, updated, now), (Marks{c.timestamp, MutationHash(updated), c.origin}); got != want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, want)
		}
	}
}

func TestStampCopy(t *testing.T) {
	original, copied := newInstance(withMarks(currentStamp, "")), newInstance(withMarks(currentStamp, "hub/one"))
	for _, c := range []struct {
		name                       string
		old                        *kudo.Instance
		timestamp, origin, refusal string
	}{
		{"create", nil, earlierStamp, "hub/one", ""},
		{"create without a timestamp", nil, "", "hub/one", "must set"},
		{"malformed", copied, "yesterday", "hub/one", "must set"},
		{"newer", copied, laterStamp, "hub/one", ""},
		{"equal", copied, currentStamp, "hub/one", ""},
		{"older", copied, earlierStamp, "hub/one", "older than"},
		{"older in another zone", copied, "2027-01-04T13:00:00+02:00", "hub/one", "older than"},
		{"older through another source", copied, earlierStamp, "peer/one", "older than"},
		{"older over an original", original, earlierStamp, "hub/two", "older than"},
		{"made again at the source", copied, earlierStamp, "hub/two", ""},
	} {
		updated := newInstance(withMarks(c.timestamp, c.origin), withValue("PLAIN", "b"))
		got, err := StampCopy(c.old, updated)
		if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.refusal)
		}
		if want := (Marks{c.timestamp, MutationHash(updated), c.origin}); c.refusal == "" && got != want {
			t.Errorf("%s: got %+v, %v; want %+v", c.name, got, err, want)
		}
	}
}

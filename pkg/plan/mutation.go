package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// MutationHash identifies what the user declared: the version, parameters, parameter
// references and schedules. Clusters compare it, so its encoding must never change.
func MutationHash(instance *kudo.Instance) string {
	declared := struct {
		Version        string                 `json:"version"`
		Parameters     map[string]string      `json:"parameters,omitempty"`
		ParametersFrom []kudo.ParameterSource `json:"parametersFrom,omitempty"`
		Schedules      []kudo.Schedule        `json:"schedules,omitempty"`
	}{
		Version:        instance.VersionRef().String(),
		Parameters:     instance.Spec.Parameters,
		ParametersFrom: slices.Clone(instance.Spec.ParametersFrom),
		Schedules:      instance.Spec.Schedules,
	}
	slices.SortFunc(declared.ParametersFrom, func(a, b kudo.ParameterSource) int { return strings.Compare(a.Name, b.Name) })
	encoded, err := json.Marshal(&declared)
	utilruntime.Must(err) // plain data
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

// timestampLayout is RFC 3339 with all nine digits, so that timestamps also sort as text.
const timestampLayout = "2006-01-02T15:04:05.000000000Z07:00"

// Marks are the annotations that order an Instance's edits across clusters. Admission owns them.
type Marks struct {
	// Timestamp is when the declared content last changed, in whichever cluster.
	Timestamp string
	// Hash is that content's MutationHash.
	Hash string
	// Origin is set only on a copy. It is SUBSCRIPTION/LINE: see Via and Line.
	Origin string
}

// MarksOf reads an Instance's marks. A nil Instance has none.
func MarksOf(instance *kudo.Instance) Marks {
	if instance == nil {
		return Marks{}
	}
	return Marks{
		Timestamp: instance.Annotations[kudo.MutationTimestampAnnotation],
		Hash:      instance.Annotations[kudo.MutationHashAnnotation],
		Origin:    instance.Annotations[kudo.OriginAnnotation],
	}
}

// Annotations returns the marks by their annotations' names. A blank one is to be absent.
func (m Marks) Annotations() map[string]string {
	return map[string]string{
		kudo.MutationTimestampAnnotation: m.Timestamp,
		kudo.MutationHashAnnotation:      m.Hash,
		kudo.OriginAnnotation:            m.Origin,
	}
}

// Time parses the timestamp.
func (m Marks) Time() (time.Time, error) {
	return time.Parse(time.RFC3339Nano, m.Timestamp)
}

// Via names the ReplicationSource that a copy came through. It is blank for an original.
func (m Marks) Via() string {
	via, _, _ := strings.Cut(m.Origin, "/")
	return via
}

// Line is what an Instance and all its copies have in common: the original's UID.
// An Instance that is deleted and made again starts a new line.
func Line(instance *kudo.Instance) string {
	if origin := MarksOf(instance).Origin; origin != "" {
		return origin[strings.Index(origin, "/")+1:]
	}
	return string(instance.UID)
}

// NextTimestamp returns now as a timestamp, or the instant after previous if that is not
// earlier. An edit thus always outranks what it replaces, however the clocks differ.
func NextTimestamp(previous string, now time.Time) string {
	if at, err := time.Parse(time.RFC3339Nano, previous); err == nil && !now.After(at) {
		now = at.Add(time.Nanosecond)
	}
	return now.UTC().Format(timestampLayout)
}

// StampEdit returns the marks for anybody's edit but the replication controller's.
// The submitted marks are ignored. old is nil on create.
func StampEdit(old, updated *kudo.Instance, now time.Time) Marks {
	marks := MarksOf(old)
	hash := MutationHash(updated)
	if _, err := marks.Time(); err != nil || marks.Hash != hash {
		marks.Timestamp, marks.Hash = NextTimestamp(marks.Timestamp, now), hash
	}
	return marks
}

// StampCopy returns the marks for a write by the replication controller, which supplies
// the timestamp and the origin. old is nil on create. The error is a *Refusal.
func StampCopy(old, updated *kudo.Instance) (Marks, error) {
	stored, marks := MarksOf(old), MarksOf(updated)
	at, err := marks.Time()
	if err != nil {
		return Marks{}, refuse("the replication controller must set annotation %s to the source's, an RFC 3339 time", kudo.MutationTimestampAnnotation)
	}
	// An Instance that was deleted and made again at its source owes nothing to the earlier timestamps.
	recreated := stored.Origin != "" && marks.Origin != "" && Line(old) != Line(updated)
	if storedAt, err := stored.Time(); err == nil && at.Before(storedAt) && !recreated {
		return Marks{}, refuse("mutation timestamp %s is older than the stored %s; read the Instance again and keep the newer content", marks.Timestamp, stored.Timestamp)
	}
	marks.Hash = MutationHash(updated)
	return marks, nil
}

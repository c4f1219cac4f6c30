package plan

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // the controller's image has no zone files

	"github.com/robfig/cron/v3"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// NextRun returns the first time later than after at which the schedule is due.
func NextRun(s kudo.Schedule, after time.Time) (time.Time, error) {
	zone, err := time.LoadLocation(s.TimeZone)
	if err != nil || zone == time.Local {
		return time.Time{}, fmt.Errorf("time zone %q is unknown; use an IANA name such as Europe/Berlin", s.TimeZone)
	}
	// The parser has a syntax of its own for zones, and panics on some of it.
	if strings.Contains(s.Cron, "TZ=") {
		return time.Time{}, errors.New("a time zone does not belong in the cron expression; move it to timeZone")
	}
	schedule, err := cron.ParseStandard(strings.TrimSpace(s.Cron))
	if err != nil {
		return time.Time{}, fmt.Errorf(`cron expression %q is not valid (%w); use five fields, such as "30 2 * * *"`, s.Cron, err)
	}
	if interval, ok := strings.CutPrefix(strings.TrimSpace(s.Cron), "@every "); ok {
		// The parser would round it up to a second.
		if d, _ := time.ParseDuration(interval); d < time.Second {
			return time.Time{}, fmt.Errorf("cron expression %q needs an interval of at least 1s", s.Cron)
		}
	}
	next := nextOnTheClock(schedule, after.In(zone))
	if next.IsZero() {
		return time.Time{}, fmt.Errorf("cron expression %q is never due; check its day and month", s.Cron)
	}
	return next, nil
}

// nextOnTheClock makes a schedule that names its hours due exactly once for each reading of
// the clock. The library would skip 02:30 when summer time begins, and double it when that ends.
func nextOnTheClock(schedule cron.Schedule, after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	if spec, ok := schedule.(*cron.SpecSchedule); !ok || spec.Hour&everyHour == everyHour {
		return schedule.Next(after)
	}
	sameReading := func(t time.Time, zone *time.Location) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
	}
	for reading := schedule.Next(sameReading(after, time.UTC)); !reading.IsZero(); reading = schedule.Next(reading) {
		if next := sameReading(reading, after.Location()); next.After(after) {
			return next
		}
	}
	return time.Time{}
}

func checkSchedules(version *kudo.OperatorVersionSpec, spec *kudo.InstanceSpec) error {
	if len(spec.Schedules) > 0 && spec.ServiceAccountName == "" {
		return refuse("spec.schedules runs plans that no person asks for, so it needs an identity; set spec.serviceAccountName")
	}
	for i, s := range spec.Schedules {
		err := checkRunnable(version, s.Plan)
		if err == nil {
			// Any time will do: an expression that is ever due is due within the five years searched.
			_, err = NextRun(s, time.Unix(0, 0))
		}
		if err != nil {
			return refuse("spec.schedules[%d]: %v", i, err)
		}
	}
	return nil
}

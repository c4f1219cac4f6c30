package plan

import (
	"strings"
	"testing"
	"time"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestNextRun(t *testing.T) {
	const noon = "2027-01-04T12:00:00Z"
	for _, c := range []struct{ name, cron, zone, after, want string }{
		{"strictly later", "0 12 * * *", "", noon, "2027-01-05T12:00:00Z"},
		{"UTC whatever the caller's zone", "0 13 * * *", "", "2027-01-04T21:00:00+09:00", "2027-01-04T13:00:00Z"},
		{"a zone", "30 2 * * *", "Europe/Berlin", noon, "2027-01-05T01:30:00Z"},
		{"summer time", "30 2 * * *", "Europe/Berlin", "2027-07-01T12:00:00Z", "2027-07-02T00:30:00Z"},
		{"an hour that is skipped", "30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "2027-03-28T01:30:00Z"},
		{"an hour that is skipped, just after its run", "30 2 * * *", "America/New_York", "2027-03-14T06:30:00Z", "2027-03-15T06:30:00Z"},
		{"an hour that comes twice", "30 2 * * *", "Europe/Berlin", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"},
		{"every hour goes on through it", "30 * * * *", "Europe/Berlin", "2027-10-31T00:30:00Z", "2027-10-31T01:30:00Z"},
		{"a descriptor", " @daily\n", "", noon, "2027-01-05T00:00:00Z"},
		{"an interval", "@every 90s", "", noon, "2027-01-04T12:01:30Z"},
		{"Sunday as 0", "0 0 * * 0", "", noon, "2027-01-10T00:00:00Z"},
		{"a leap day", "0 0 29 2 *", "", noon, "2028-02-29T00:00:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			after, err := time.Parse(time.RFC3339, c.after)
			if err != nil {
				t.Fatal(err)
			}
			next, err := NextRun(kudo.Schedule{Cron: c.cron, TimeZone: c.zone}, after)
			if got := next.UTC().Format(time.RFC3339); err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestNextRunRefuses(t *testing.T) {
	for _, c := range []struct{ cron, zone, want string }{
		{"", "", "five fields"},
		{"0 0 0 * * *", "", "five fields"},
		{"61 * * * *", "", "five fields"},
		{"TZ=UTC", "", "move it to timeZone"},
		{"CRON_TZ=UTC 0 0 * * *", "", "move it to timeZone"},
		{"0 0 30 2 *", "", "never due"},
		{"@every -1h", "", "at least 1s"},
		{"@daily", "Berlin", "IANA"},
		{"@daily", "Local", "IANA"},
	} {
		if _, err := NextRun(kudo.Schedule{Cron: c.cron, TimeZone: c.zone}, time.Unix(0, 0)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q in %q: got %v, want %q", c.cron, c.zone, err, c.want)
		}
	}
}
